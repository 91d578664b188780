import { LRUCache } from 'lru-cache';
import { invalid } from '../graph/errors.js';
import { checkOptions } from '../graph/options.js';
import { blockCacheReads } from '../monitoring/builtin.js';
import { fileError } from './failures.js';
import type { ByteRange } from './filesystem.js';

export interface BlockCacheOptions {
  /** In bytes. By default 16 MiB; 0 turns the cache off. */
  readonly blockSize?: number;
  /** The most bytes to hold. By default 256 MiB; 0 turns the cache off. */
  readonly capacity?: number;
  /** The seconds for which a block is good after it was fetched. By default 0, which is for ever. */
  readonly maxStaleness?: number;
  /** The time in seconds. */
  readonly clock?: () => number;
}

/** Gets a range of one file, or as much of it as lies inside the file. */
export type BlockFetcher = (range: ByteRange) => Promise<Uint8Array>;

interface CachedFile {
  signature?: string;
  readonly blocks: Map<number, Block>;
}

interface Block {
  readonly file: CachedFile;
  readonly offset: number;
  readonly bytes: Promise<Uint8Array>;
  /** Set once it has arrived. */
  stored?: { readonly length: number; readonly at: number };
}

const MOST_FILES = 4096;
const SWEEP_MILLISECONDS = 1000;

/** Aligned blocks of remote files, least recently used out first. Readers of one block share one fetch. */
export class BlockCache {
  readonly #options: Required<BlockCacheOptions>;
  readonly #files = new LRUCache<string, CachedFile>({ max: MOST_FILES, dispose: (file) => this.#dropBlocks(file) });
  /** The blocks that have arrived, least recently used first. */
  readonly #stored = new Set<Block>();
  #size = 0;
  #sweeper: NodeJS.Timeout | undefined;

  constructor(options: BlockCacheOptions = {}) {
    checkOptions('BlockCache', options, ['blockSize', 'capacity', 'maxStaleness', 'clock']);
    const { blockSize = 2 ** 24, capacity = 2 ** 28, maxStaleness = 0, clock = () => Date.now() / 1000 } = options;
    if (!Number.isSafeInteger(blockSize) || !(blockSize >= 0 && capacity >= 0 && maxStaleness >= 0)) {
      throw invalid("a block cache's blockSize, capacity and maxStaleness must be 0 or more, and blockSize whole");
    }
    this.#options = { blockSize, capacity, maxStaleness, clock };
  }

  /** The bytes held. */
  get size(): number {
    return this.#size;
  }

  /** Tells it which version of a file `read` will fetch. If that is a change, drops the file's blocks and gives false. */
  validate(name: string, signature: string): boolean {
    const file = this.#file(name);
    const isSame = (file.signature ?? signature) === signature;
    if (!isSame) this.drop(name);
    this.#file(name).signature = signature;
    return isSame;
  }

  /** Gives fewer bytes if the range crosses the end of the file, and OUT_OF_RANGE if it starts there or later. */
  async read(name: string, { offset, length }: ByteRange, fetch: BlockFetcher): Promise<Uint8Array> {
    const { blockSize, capacity } = this.#options;
    if (length === 0) return new Uint8Array();
    if (blockSize === 0 || length > capacity) return fetch({ offset, length });
    const file = this.#file(name);
    const result = new Uint8Array(length);
    let filled = 0;
    for (let start = offset - (offset % blockSize); filled < length; start += blockSize) {
      const bytes = await this.#block(name, file, start, fetch);
      const part = bytes.subarray(offset + filled - start, offset + length - start);
      result.set(part, filled);
      filled += part.length;
      if (bytes.length === blockSize) continue;
      this.#checkIsLast(name, file, start);
      break;
    }
    if (filled === 0) throw fileError('OUT_OF_RANGE', name, `ends before offset ${offset}`);
    return result.subarray(0, filled);
  }

  drop(name: string): void {
    this.#files.delete(name);
  }

  clear(): void {
    this.#files.clear();
  }

  #file(name: string): CachedFile {
    const file = this.#files.get(name) ?? { blocks: new Map() };
    this.#files.set(name, file);
    return file;
  }

  async #block(name: string, file: CachedFile, offset: number, fetch: BlockFetcher): Promise<Uint8Array> {
    const range = { offset, length: this.#options.blockSize };
    // Once a file is dropped, its name may stand for another version, whose blocks this reader must not touch.
    while (this.#files.peek(name) === file) {
      const known = file.blocks.get(offset);
      if (!known) return this.#fetch(file, range, fetch);
      if (this.#isStale(known)) {
        this.#dropBlocks(file);
        continue;
      }
      if (this.#stored.delete(known)) this.#stored.add(known);
      const bytes = await known.bytes.catch(() => undefined);
      if (!bytes) continue;
      blockCacheReads.cell('hit').increment();
      return bytes;
    }
    return fetch(range);
  }

  #fetch(file: CachedFile, range: ByteRange, fetch: BlockFetcher): Promise<Uint8Array> {
    blockCacheReads.cell('miss').increment();
    const isWanted = () => file.blocks.get(range.offset) === block;
    const bytes = Promise.resolve(range)
      .then(fetch)
      .then((arrived) => {
        if (isWanted()) this.#store(block, arrived.length);
        return arrived;
      })
      .catch((error) => {
        if (isWanted()) this.#remove(block);
        throw error;
      });
    const block: Block = { file, offset: range.offset, bytes };
    file.blocks.set(range.offset, block);
    return bytes;
  }

  #store(block: Block, length: number): void {
    const { capacity, maxStaleness, clock } = this.#options;
    if (length === 0) {
      this.#remove(block);
      return;
    }
    block.stored = { length, at: clock() };
    this.#stored.add(block);
    this.#size += length;
    for (const oldest of this.#stored) {
      if (this.#size <= capacity) break;
      this.#remove(oldest);
    }
    if (maxStaleness > 0) this.#sweeper ??= setInterval(() => this.#sweep(), SWEEP_MILLISECONDS).unref();
  }

  #checkIsLast(name: string, file: CachedFile, offset: number): void {
    if (![...file.blocks.values()].some((block) => block.stored && block.offset > offset)) return;
    this.#dropBlocks(file);
    throw fileError('INTERNAL', name, `its block at ${offset} is short, but a later one is cached`);
  }

  #isStale({ stored }: Block): boolean {
    const { maxStaleness, clock } = this.#options;
    return !!stored && maxStaleness > 0 && clock() - stored.at > maxStaleness;
  }

  #sweep(): void {
    for (const block of this.#stored) if (this.#isStale(block)) this.#dropBlocks(block.file);
    if (this.#stored.size > 0) return;
    clearInterval(this.#sweeper);
    this.#sweeper = undefined;
  }

  #dropBlocks(file: CachedFile): void {
    for (const block of file.blocks.values()) this.#remove(block);
  }

  #remove(block: Block): void {
    block.file.blocks.delete(block.offset);
    if (this.#stored.delete(block)) this.#size -= block.stored?.length ?? 0;
  }
}
