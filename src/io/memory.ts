import { posix } from 'node:path';
import { concatenate } from './bytes.js';
import { alreadyExists, isADirectory, notADirectory, notEmpty, notFound } from './failures.js';
import type { FileSystem } from './filesystem.js';

interface File {
  readonly bytes: Uint8Array;
  readonly modified: bigint;
}

type Directory = Map<string, File | Directory>;

/** Files that last as long as the process. `memory://a/b` is the entry `b` of the directory `a`. */
export function memoryFileSystem(): FileSystem {
  const top: Directory = new Map([['', new Map()]]);

  /** The directory that holds `uri`, which must exist, and what it holds under that name. */
  function locate(uri: string) {
    const path = posix.resolve('/', uri.slice(uri.indexOf('://') + 3));
    const names = path === '/' ? [''] : path.split('/');
    const name = names.pop() as string;
    let parent = top;
    for (const step of names) parent = asDirectory(uri, parent.get(step));
    return { parent, name, entry: parent.get(name) };
  }

  function store(uri: string, content: (old?: Uint8Array) => Uint8Array): void {
    const { parent, name, entry } = locate(uri);
    parent.set(name, { bytes: content(entry && asFile(uri, entry).bytes), modified: BigInt(Date.now()) * 1_000_000n });
  }

  return {
    async stat(uri) {
      const { entry } = locate(uri);
      if (entry instanceof Map) return { size: 0, modified: 0n, isDirectory: true };
      const { bytes, modified } = asFile(uri, entry);
      return { size: bytes.length, modified, isDirectory: false };
    },
    async read(uri, range) {
      return asFile(uri, locate(uri).entry).bytes.slice(range?.offset, range && range.offset + range.length);
    },
    async list(uri) {
      return [...asDirectory(uri, locate(uri).entry).keys()];
    },
    async write(uri, chunks) {
      const bytes = await concatenate(uri, chunks);
      store(uri, () => bytes);
    },
    async append(uri, bytes) {
      store(uri, (old = new Uint8Array()) => new Uint8Array(Buffer.concat([old, bytes])));
    },
    async createDirectory(uri) {
      const { parent, name, entry } = locate(uri);
      if (entry) throw alreadyExists(uri);
      parent.set(name, new Map());
    },
    async deleteFile(uri) {
      const { parent, name, entry } = locate(uri);
      asFile(uri, entry);
      parent.delete(name);
    },
    async deleteDirectory(uri) {
      const { parent, name, entry } = locate(uri);
      if (asDirectory(uri, entry).size > 0) throw notEmpty(uri);
      if (parent !== top) parent.delete(name);
    },
    async rename(from, to) {
      const { parent, name, entry } = locate(from);
      store(to, () => asFile(from, entry).bytes);
      if (parent.get(name) === entry) parent.delete(name);
    },
  };
}

function asFile(uri: string, entry: File | Directory | undefined): File {
  if (!entry) throw notFound(uri);
  if (entry instanceof Map) throw isADirectory(uri);
  return entry;
}

function asDirectory(uri: string, entry: File | Directory | undefined): Directory {
  if (!entry) throw notFound(uri);
  if (!(entry instanceof Map)) throw notADirectory(uri);
  return entry;
}
