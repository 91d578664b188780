import fc from 'fast-check';
import * as tg from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { expectError, ints } from '../../support.js';

const { bitcast, cast, execute, tensor } = tg;

const floorMod = (x, y) => ((x % y) + y) % y;

describe.each(['int8', 'int16', 'int32', 'int64', 'uint8', 'uint16', 'uint32', 'uint64'])('%s', (dtype) => {
  const width = Number(dtype.replace(/\D/g, ''));
  const isSigned = dtype.startsWith('int');
  const wrap = (x) => (isSigned ? BigInt.asIntN(width, x) : BigInt.asUintN(width, x));
  const top = 1n << BigInt(width - 1);
  const edges = [1n, 2n, 7n, -1n, -7n, top, top - 1n, top / 2n + 1n].map(wrap);
  const value = fc.bigInt({ min: 1n, max: 2n * top - 1n }).map(wrap);
  const pairs = [...edges.flatMap((x) => edges.map((y) => [x, y])), ...fc.sample(fc.tuple(value, value), { seed: 1 })];
  const column = (i) => pairs.map((pair) => pair[i]);
  const [xs, ys] = [0, 1].map((i) => tensor(column(i), { dtype }));
  const count = (y) => (y < 0n ? 0n : y < width ? y : BigInt(width - 1));

  test.each([
    ['add', (x, y) => x + y],
    ['sub', (x, y) => x - y],
    ['mul', (x, y) => x * y],
    ['floorDiv', (x, y) => (x - floorMod(x, y)) / y],
    ['mod', floorMod],
    ['maximum', (x, y) => (x - y > 0n ? x : y)],
    ['minimum', (x, y) => (x - y < 0n ? x : y)],
    ['less', (x, y) => BigInt(x < y)],
    ['equal', (x, y) => BigInt(x === y)],
    ['bitwiseAnd', (x, y) => x & y],
    ['bitwiseOr', (x, y) => x | y],
    ['bitwiseXor', (x, y) => x ^ y],
    ['leftShift', (x, y) => x << count(y)],
    ['rightShift', (x, y) => x >> count(y)],
  ])('%s is exact and wraps around', (name, reference) => {
    expect(Array.from(tg[name](xs, ys).dataSync(), BigInt)).toEqual(pairs.map(([x, y]) => wrap(reference(x, y))));
  });

  test('PopulationCount counts the ones', () => {
    const ones = (x) => BigInt.asUintN(width, x).toString(2).replaceAll('0', '').length;
    expect(execute('PopulationCount', [xs])[0].toArray()).toEqual(column(0).map(ones));
  });
});

test('an integer power is exact past 2^53', () => {
  expect([...tg.pow(tensor([3n, -7n]), tensor([39n, 21n])).dataSync()]).toEqual([3n ** 39n, (-7n) ** 21n]);
});

test.each([
  ['a division by zero', () => tg.floorDiv(ints([1, 2]), ints([1, 0])), /division by zero/],
  ['a remainder by zero', () => tg.mod(ints([1, 2]), ints([1, 0])), /division by zero/],
  ['a negative power', () => tg.pow(ints([2]), ints([-1])), /negative power/],
  ['div', () => tg.div(ints([2]), 2), /floorDiv/],
  ['a fraction', () => tg.add(ints([2]), 0.5), /int32 cannot hold 0.5/],
  ['a float partner', () => tg.add(ints([2]), tensor([2])), /cast/],
])('integers refuse %s', (_, action, message) => {
  expectError(action, 'INVALID_ARGUMENT', message);
});

test.each([
  ['float32', [1.9, -1.9], 'int32', [1, -1]],
  ['int32', [257, -1], 'uint8', [1, 255]],
  ['float32', [0, -0, 0.5, Number.NaN], 'bool', [0, 0, 1, 1]],
  ['float32', [2049, 1e6], 'float16', [2048, Infinity]],
])('cast from %s %j to %s', (dtype, values, target, expected) => {
  expect(cast(tensor(values, { dtype }), target).toArray()).toEqual(expected);
});

test.each([
  [Float32Array, 'uint8', Uint8Array],
  [Float32Array, 'int32', Int32Array],
  [Float64Array, 'uint32', Uint32Array],
])('bitcast reads the bytes that a typed array does (%#)', (Floats, dtype, Integers) => {
  const values = Floats.of(0, -0, 1, -0.1, 1e-42, 5e-324, 3e38, -Infinity);
  const words = bitcast(tensor(values), dtype);
  expect(words.dataSync()).toEqual(new Integers(values.buffer));
  expect(bitcast(words, tensor(values).dtype).dataSync()).toEqual(values);
});

test('inference follows arithmetic on sizes', () => {
  const regroup = (x) => tg.reshape(x, [x.shape[0], tg.floorDiv(tg.mul(ints(6), 4), 2)]);
  const { graph } = tg.trace(regroup).concrete(tg.spec('float32', ['batch', null, null]));
  expect(graph.outputs.output.shape).toEqual(['batch', 12]);
});
