export interface FileStat {
  /** In bytes; 0 for a directory. */
  readonly size: number;
  /** Nanoseconds since 1970, or 0 if it is not known. */
  readonly modified: bigint;
  readonly isDirectory: boolean;
}

export interface ByteRange {
  readonly offset: number;
  readonly length: number;
}

export type Chunks = Iterable<Uint8Array> | AsyncIterable<Uint8Array>;

/**
 * The files under one URI scheme. Every method gets the whole URI, as the user wrote it. A missing entry or parent is
 * NOT_FOUND; a directory where a file is meant, or the reverse, is FAILED_PRECONDITION. Only `stat` and `read` are
 * required: what is left out is derived from the rest, or else UNIMPLEMENTED.
 */
export interface FileSystem {
  stat(uri: string): Promise<FileStat>;
  /** The whole file, or as much of `range` as lies inside it. The bytes are the caller's to keep. */
  read(uri: string, range?: ByteRange): Promise<Uint8Array>;
  /** The names in a directory, in any order. */
  list?(uri: string): Promise<string[]>;
  /** Creates or replaces a file in one step: if anything fails, `chunks` included, the old file stays whole. */
  write?(uri: string, chunks: Chunks): Promise<void>;
  /** Adds to the end of a file, creating it if need be. */
  append?(uri: string, bytes: Uint8Array): Promise<void>;
  /** One level. ALREADY_EXISTS if anything is there. */
  createDirectory?(uri: string): Promise<void>;
  deleteFile?(uri: string): Promise<void>;
  /** FAILED_PRECONDITION unless it is empty. */
  deleteDirectory?(uri: string): Promise<void>;
  /** Files only; the target is replaced. By default a copy, then a delete. */
  rename?(from: string, to: string): Promise<void>;
  /** For a store that can move all that is below a directory. Without it, that is FAILED_PRECONDITION. */
  renameDirectory?(from: string, to: string): Promise<void>;
  /** Files only; the target is replaced. By default a read, then a write. */
  copy?(from: string, to: string): Promise<void>;
  flushCaches?(): void;
}
