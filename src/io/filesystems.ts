import { TracegraphError } from '../graph/errors.js';
import { fileError, ignoring, messageOf, notADirectory } from './failures.js';
import type { ByteRange, Chunks, FileStat, FileSystem } from './filesystem.js';
import { parentOf, schemeOf } from './uri.js';

/** Routes each URI to the filesystem of its scheme, and derives the operations that a filesystem leaves out. */
export class FileSystems {
  constructor(readonly byScheme: ReadonlyMap<string, FileSystem>) {}

  stat(uri: string): Promise<FileStat> {
    return this.#on(uri, 'stat', (fs) => fs.stat(uri));
  }

  async exists(uri: string): Promise<boolean> {
    return (await this.stat(uri).catch(ignoring('NOT_FOUND'))) !== undefined;
  }

  /** The whole file, or exactly `range`: OUT_OF_RANGE if the file ends before that does. */
  async read(uri: string, range?: ByteRange): Promise<Uint8Array> {
    if (range && ![range.offset, range.length].every((n) => Number.isSafeInteger(n) && n >= 0)) {
      throw fileError('INVALID_ARGUMENT', uri, `cannot read ${range.length} bytes at offset ${range.offset}`);
    }
    const bytes = await this.#on(uri, 'read', (fs) => fs.read(uri, range));
    if (range && bytes.length < range.length) {
      const reason = `has only ${bytes.length} of the ${range.length} bytes wanted at offset ${range.offset}`;
      throw fileError('OUT_OF_RANGE', uri, reason);
    }
    return bytes;
  }

  /** The names in a directory, sorted. */
  async list(uri: string): Promise<string[]> {
    return (await this.#on(uri, 'list', (fs) => fs.list?.(uri))).toSorted();
  }

  /** Creates or replaces a file in one step: if anything fails, the old file stays whole. Text is written as UTF-8. */
  write(uri: string, content: string | Uint8Array | Chunks): Promise<void> {
    const data = typeof content === 'string' ? Buffer.from(content) : content;
    return this.#on(uri, 'write', (fs) => fs.write?.(uri, data instanceof Uint8Array ? [data] : data));
  }

  /** Creates a directory and its parents. One that is already there is fine. */
  async createDirectories(uri: string): Promise<void> {
    const entry = await this.stat(uri).catch(ignoring('NOT_FOUND'));
    if (entry?.isDirectory) return;
    if (entry) throw notADirectory(uri);
    if (parentOf(uri) !== uri) await this.createDirectories(parentOf(uri));
    await this.createDirectory(uri).catch(ignoring('ALREADY_EXISTS'));
  }

  createDirectory(uri: string): Promise<void> {
    return this.#on(uri, 'create directories', (fs) => fs.createDirectory?.(uri));
  }

  deleteFile(uri: string): Promise<void> {
    return this.#on(uri, 'delete files', (fs) => fs.deleteFile?.(uri));
  }

  #fileSystemOf(uri: string): FileSystem {
    if (typeof uri !== 'string' || uri === '') {
      throw new TracegraphError('INVALID_ARGUMENT', `expected a path or a URI as a string, got ${JSON.stringify(uri)}`);
    }
    const found = this.byScheme.get(schemeOf(uri));
    if (found) return found;
    const known = [...this.byScheme.keys()].filter(Boolean).map((scheme) => `${scheme}://`);
    throw fileError('UNIMPLEMENTED', uri, `no filesystem handles ${schemeOf(uri)}://`, {
      hint: `use a local path or one of ${known.join(', ')}, or install a plugin for it with use()`,
    });
  }

  /** `action` returns nothing if the filesystem lacks the operation. */
  async #on<T>(uri: string, verb: string, action: (fs: FileSystem) => Promise<T> | undefined): Promise<T> {
    const fs = this.#fileSystemOf(uri);
    try {
      const result = action(fs);
      if (result) return await result;
    } catch (cause) {
      throw cause instanceof TracegraphError ? cause : fileError('UNKNOWN', uri, messageOf(cause), { cause });
    }
    throw fileError('UNIMPLEMENTED', uri, `the ${schemeOf(uri)}:// filesystem cannot ${verb}`);
  }
}
