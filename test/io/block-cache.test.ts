import fc from 'fast-check';
import { BlockCache, type BlockCacheOptions } from 'tracegraph';
import { expect, onTestFinished, test, vi } from 'vitest';
import { expectError, expectRejection } from '../support.js';

/** A cache of 4-byte blocks in front of files that all hold `content`. `fetches` lists what reached them. */
function setUp(options: BlockCacheOptions = {}) {
  const world = { content: 'abcdefghijklmn', now: 0, fetches: [] as string[], gate: async (): Promise<void> => {} };
  const cache = new BlockCache({ blockSize: 4, capacity: 100, clock: () => world.now, ...options });
  async function read(offset: number, length: number, name = 'f') {
    const bytes = await cache.read(name, { offset, length }, async (range) => {
      const part = world.content.slice(range.offset, range.offset + range.length);
      world.fetches.push(`${name}${range.offset}+${range.length}`);
      await world.gate();
      return Buffer.from(part);
    });
    return String(Buffer.from(bytes));
  }
  return Object.assign(world, { cache, read });
}

test.for([
  [{}, 3, 6, ['f0+4', 'f4+4', 'f8+4']],
  [{}, 3, 0, []],
  [{ blockSize: 0 }, 3, 6, ['f3+6']],
  [{ capacity: 0 }, 3, 6, ['f3+6']],
  [{ capacity: 5 }, 3, 6, ['f3+6']],
] as const)('with %o, a read at %i of %i fetches %j', async ([options, offset, length, expected]) => {
  const { read, fetches } = setUp(options);
  expect([await read(offset, length), fetches]).toEqual(['abcdefghijklmn'.slice(offset, offset + length), expected]);
});

test('any reads give the bytes of the file, within the capacity', () => {
  const ranges = fc.array(fc.tuple(fc.nat(13), fc.nat(20)), { maxLength: 12 });
  const property = fc.asyncProperty(fc.nat(6), fc.nat(20), ranges, async (blockSize, capacity, reads) => {
    const { read, cache, content } = setUp({ blockSize, capacity });
    const texts = await Promise.all(reads.map(([offset, length]) => read(offset, length)));
    expect(texts).toEqual(reads.map(([offset, length]) => content.slice(offset, offset + length)));
    expect(cache.size).toBeLessThanOrEqual(capacity);
  });
  return fc.assert(property, { seed: 1, numRuns: 200 });
});

test('the least recently used block goes first, and only the bytes held count', async () => {
  const { read, fetches, cache } = setUp({ capacity: 10 });
  for (const offset of [0, 4, 12, 0, 8, 0, 12, 4]) await read(offset, 1);
  expect([fetches, cache.size]).toEqual([['f0+4', 'f4+4', 'f12+4', 'f8+4', 'f4+4'], 10]);
});

test('a short block ends the file', async () => {
  const world = setUp();
  expect(await world.read(11, 9)).toBe('lmn');
  for (const offset of [14, 40]) await expectRejection(world.read(offset, 1), 'OUT_OF_RANGE', /ends before/);
  world.content = 'ab';
  await expectRejection(world.read(0, 4), 'INTERNAL', /short, but a later one is cached/);
});

test('a block is stale only past the limit, hits do not renew it, and it takes its file with it', async () => {
  const world = setUp({ maxStaleness: 2 });
  for (const [now, offset] of [
    [0, 0],
    [2, 0],
    [2, 4],
    [3, 0],
    [3, 4],
  ]) {
    world.now = now;
    await world.read(offset, 1);
  }
  expect(world.fetches).toEqual(['f0+4', 'f4+4', 'f0+4', 'f4+4']);
});

test('a sweep each second drops stale files, and stops when nothing is left', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const world = setUp({ maxStaleness: 2 });
  await world.read(0, 8);
  world.now = 3;
  expect(world.cache.size).toBe(8);
  vi.advanceTimersByTime(1000);
  expect([world.cache.size, vi.getTimerCount()]).toEqual([0, 0]);
});

test('a new signature, drop and clear forget blocks', async () => {
  const { cache, read } = setUp();
  expect(cache.validate('f', '1')).toBe(true);
  for (const name of ['f', 'g', 'h']) await read(0, 1, name);
  expect([cache.validate('f', '1'), cache.size]).toEqual([true, 12]);
  expect([cache.validate('f', '2'), cache.validate('f', '2'), cache.size]).toEqual([false, true, 8]);
  cache.drop('g');
  expect(cache.size).toBe(4);
  cache.clear();
  expect(cache.size).toBe(0);
});

test('readers of one block share a fetch, and different blocks are fetched at once', async () => {
  const world = setUp();
  world.gate = () => vi.waitFor(() => expect(world.fetches).toHaveLength(2));
  const texts = await Promise.all(Array.from({ length: 50 }, (_, i) => world.read(i % 8, 1)));
  expect([texts.join(''), world.fetches]).toEqual(['abcdefgh'.repeat(7).slice(0, 50), ['f0+4', 'f4+4']]);
});

test('a failed fetch fails only the reader that started it', async () => {
  const world = setUp();
  world.gate = async () => void expect(world.fetches.length).toBeGreaterThan(1);
  const outcomes = await Promise.allSettled([0, 1, 2].map((offset) => world.read(offset, 1)));
  expect(outcomes.map((each) => each.value ?? each.status)).toEqual(['rejected', 'b', 'c']);
  expect(world.fetches).toHaveLength(2);
});

test('a block that is dropped during its fetch serves its readers, but is not stored', async () => {
  const world = setUp();
  world.gate = async () => world.cache.drop('f');
  expect(await Promise.all([world.read(0, 2), world.read(2, 2)])).toEqual(['ab', 'cd']);
  expect([world.fetches, world.cache.size]).toEqual([['f0+4'], 0]);
});

test.for([{ blockSize: 1.5 }, { capacity: -1 }, { maxStaleness: Number.NaN }])('%o is refused', (options) => {
  expectError(() => new BlockCache(options), 'INVALID_ARGUMENT', /0 or more/);
});
