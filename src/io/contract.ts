import { ok, rejects, deepStrictEqual as same } from 'node:assert';
import type { StatusCode } from '../graph/errors.js';
import type { FileSystem } from './filesystem.js';
import type { FileSystems } from './filesystems.js';
import { baseName } from './uri.js';

/** What one check works with. Names are relative to a directory of its own, which holds the file `a` with `hello`. */
export interface Sandbox {
  readonly files: FileSystems;
  at(name: string): string;
  put(name: string, text: string): Promise<void>;
}

export interface Clause {
  readonly name: string;
  /** The check is left out for a filesystem that lacks one of these, or has one of `without`. */
  readonly needs?: readonly (keyof FileSystem)[];
  readonly without?: readonly (keyof FileSystem)[];
  /** It has no meaning where directories exist only through their files. */
  readonly realDirectories?: boolean;
  check(sandbox: Sandbox): Promise<void>;
}

const fails = (code: StatusCode, action: Promise<unknown>) => rejects(action, { name: 'TracegraphError', code });
const holds = async (bytes: Promise<Uint8Array>, text: string) => same(new TextDecoder().decode(await bytes), text);

const reading: Clause[] = [
  {
    name: 'stat gives the size, a time and the kind',
    async check({ files, at }) {
      const { size, modified, isDirectory } = await files.stat(at('a'));
      same([size, typeof modified, isDirectory], [5, 'bigint', false]);
      same((await files.stat(at(''))).isDirectory, true);
    },
  },
  {
    name: 'a missing file is NOT_FOUND',
    async check({ files, at }) {
      same(await files.exists(at('b')), false);
      await fails('NOT_FOUND', files.stat(at('b')));
      await fails('NOT_FOUND', files.read(at('b')));
      await fails('NOT_FOUND', files.read(at('b/c')));
    },
  },
  {
    name: 'ranges can be read at the same time',
    async check({ files, at }) {
      await Promise.all([...'hello'].map((text, offset) => holds(files.read(at('a'), { offset, length: 1 }), text)));
      await holds(files.read(at('a'), { offset: 1, length: 4 }), 'ello');
      await holds(files.read(at('a'), { offset: 2, length: 0 }), '');
    },
  },
  {
    name: 'a range past the end is OUT_OF_RANGE',
    async check({ files, at }) {
      await rejects(files.read(at('a'), { offset: 3, length: 3 }), {
        code: 'OUT_OF_RANGE',
        payload: { available: '2' },
      });
      await fails('OUT_OF_RANGE', files.read(at('a'), { offset: 9, length: 1 }));
    },
  },
  {
    name: "the bytes that were read are the caller's own",
    async check({ files, at }) {
      (await files.read(at('a'))).fill(0);
      await holds(files.read(at('a')), 'hello');
    },
  },
  {
    name: 'a file may be empty',
    async check({ files, at, put }) {
      await put('b', '');
      same((await files.stat(at('b'))).size, 0);
      await holds(files.read(at('b')), '');
    },
  },
  {
    name: 'names stay text',
    async check({ files, at, put }) {
      const names = ['two words', 'a#b', 'a?b=c', '100%', 'a%20b', 'a+b&c', 'déjà vu'];
      for (const name of names) await put(name, name);
      for (const name of names) await holds(files.read(at(name)), name);
    },
  },
  {
    name: 'a directory cannot be read',
    check: ({ files, at }) => fails('FAILED_PRECONDITION', files.read(at(''))),
  },
  {
    name: 'list gives the names of the children, and refuses a file',
    needs: ['list'],
    async check({ files, at, put }) {
      await put('d/e', '');
      await put('b c', '');
      same(await files.list(at('')), ['a', 'b c', 'd']);
      await fails('FAILED_PRECONDITION', files.list(at('a')));
    },
  },
  {
    name: 'glob matches whole names, one level at a time',
    needs: ['list'],
    async check({ files, at, put }) {
      for (const name of ['ab', 'd/ac']) await put(name, '');
      const found = async (pattern: string) => (await files.glob(at('') + pattern)).map(baseName);
      same([await found('a*'), await found('*/[a-c]*'), await found('x*')], [['a', 'ab'], ['ac'], []]);
    },
  },
];

const writing: Clause[] = [
  {
    name: 'write replaces a file, and the next read sees it',
    needs: ['write'],
    async check({ files, at }) {
      await holds(files.read(at('a')), 'hello');
      await files.write(at('a'), [Buffer.from('b'), Buffer.from('ye')]);
      await holds(files.read(at('a')), 'bye');
    },
  },
  {
    name: 'a write that fails leaves the old file whole, and no other',
    needs: ['write', 'list'],
    async check({ files, at }) {
      async function* broken() {
        yield Buffer.from('half');
        throw new Error('the source broke');
      }
      await rejects(files.write(at('a'), broken()), /the source broke/);
      await holds(files.read(at('a')), 'hello');
      same(await files.list(at('')), ['a']);
    },
  },
  {
    name: 'append extends a file, or creates it',
    needs: ['append'],
    async check({ files, at }) {
      await holds(files.read(at('a')), 'hello');
      for (const name of ['a', 'b', 'b']) await files.append(at(name), '!');
      await holds(files.read(at('a')), 'hello!');
      await holds(files.read(at('b')), '!!');
    },
  },
  {
    name: 'copy and rename replace their target',
    needs: ['write', 'deleteFile'],
    async check({ files, at, put }) {
      for (const name of ['b', 'c']) await put(name, 'old');
      await files.copy(at('a'), at('b'));
      await files.rename(at('b'), at('c'));
      await files.rename(at('c'), at('c'));
      for (const name of ['a', 'c']) await holds(files.read(at(name)), 'hello');
      same(await files.exists(at('b')), false);
    },
  },
  {
    name: 'a copy or a rename that fails changes neither side',
    needs: ['write', 'deleteFile'],
    async check({ files, at, put }) {
      await put('d/e', '');
      for (const operation of ['copy', 'rename'] as const) {
        await fails('NOT_FOUND', files[operation](at('b'), at('a')));
        await fails('FAILED_PRECONDITION', files[operation](at('a'), at('d')));
        await fails('FAILED_PRECONDITION', files[operation](at('d'), at('a')));
      }
      await holds(files.read(at('a')), 'hello');
    },
  },
  {
    name: 'a filesystem that cannot write says UNIMPLEMENTED',
    without: ['write'],
    check: ({ files, at }) => fails('UNIMPLEMENTED', files.write(at('b'), 'text')),
  },
];

const directories: Clause[] = [
  {
    name: 'createDirectory wants a free name, and createDirectories a directory or nothing',
    needs: ['createDirectory', 'list'],
    async check({ files, at }) {
      await files.createDirectory(at('d'));
      same(await files.list(at('d')), []);
      for (const name of ['a', 'd']) await fails('ALREADY_EXISTS', files.createDirectory(at(name)));
      for (const name of ['d', 'd/e/f']) await files.createDirectories(at(name));
      ok((await files.stat(at('d/e/f'))).isDirectory);
      for (const name of ['a', 'a/b']) await fails('FAILED_PRECONDITION', files.createDirectories(at(name)));
    },
  },
  {
    name: 'deleting checks the kind of entry, and that a directory is empty',
    needs: ['deleteFile', 'deleteDirectory'],
    async check({ files, at, put }) {
      await put('d/e', '');
      await fails('NOT_FOUND', files.deleteFile(at('b')));
      await fails('FAILED_PRECONDITION', files.deleteFile(at('d')));
      for (const name of ['a', 'd']) await fails('FAILED_PRECONDITION', files.deleteDirectory(at(name)));
      await files.deleteFile(at('d/e'));
      await files.deleteDirectory(at('d'));
      same(await files.exists(at('d')), false);
    },
  },
  {
    name: 'deleteRecursively removes a tree, and nothing beside it',
    needs: ['list', 'deleteFile', 'deleteDirectory'],
    async check({ files, at, put }) {
      for (const name of ['d/e/f', 'd/g', 'dd']) await put(name, '');
      await files.deleteRecursively(at('d'));
      same(await files.list(at('')), ['a', 'dd']);
    },
  },
  {
    name: 'a missing directory is NOT_FOUND, and a file in its place FAILED_PRECONDITION',
    needs: ['list', 'write', 'createDirectory', 'deleteDirectory'],
    realDirectories: true,
    async check({ files, at }) {
      for (const [name, code] of [['b', 'NOT_FOUND'] as const, ['a', 'FAILED_PRECONDITION'] as const]) {
        await fails(code, files.list(at(name)));
        await fails(code, files.stat(at(`${name}/c`)));
        await fails(code, files.write(at(`${name}/c`), ''));
        await fails(code, files.createDirectory(at(`${name}/c`)));
        await fails(code, files.deleteDirectory(at(name)));
      }
      await fails('FAILED_PRECONDITION', files.write(at(''), ''));
      await rejects(files.deleteRecursively(at('b')), { code: 'NOT_FOUND', payload: { files: '0', directories: '1' } });
    },
  },
];

/** The behaviour that `load`, `save` and users may expect of every filesystem. */
export const CONTRACT: readonly Clause[] = [...reading, ...writing, ...directories];
