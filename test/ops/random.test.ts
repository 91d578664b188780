import {
  cast,
  execute,
  log,
  mean,
  oneHot,
  random,
  sort,
  spec,
  stack,
  std,
  tensor,
  trace,
  vmap,
  zeros,
} from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, expectError, ints } from '../support.js';

const key = random.key(42);
const words = (text) => Uint32Array.from(text.split(' '), (word) => Number.parseInt(word, 16));
const wide = (text) => tensor(new BigUint64Array(words(text).buffer));

// The known answers for philox4x32-10 that its authors publish with Random123.
test.each([
  ['0 0 0 0', '0 0', '6627e8d5 e169c58d bc57ac4c 9b00dbd8'],
  ['ffffffff ffffffff ffffffff ffffffff', 'ffffffff ffffffff', '408f276d 41c83b0e a20bc7c6 6d5451fd'],
  ['243f6a88 85a308d3 13198a2e 03707344', 'a4093822 299f31d0', 'd16cfe09 94fdcceb 5001e420 24126ea1'],
])('Philox at the counter %s', (counter, philoxKey, block) => {
  const [bits] = execute('StatelessRandomUniformFullIntV2', [[4], wide(philoxKey), wide(counter), 1], {
    dtype: 'uint32',
  });
  expect(bits.dataSync()).toEqual(words(block));
});

const draws = {
  split: (k) => stack(random.split(k)),
  foldIn: (k) => random.foldIn(k, 7),
  uniform: (k) => random.uniform(k, [3]),
  normal: (k) => random.normal(k, [3]),
  truncatedNormal: (k) => random.truncatedNormal(k, [3]),
  integers: (k) => random.integers(k, [3], { min: -5, max: 1000 }),
  bernoulli: (k) => random.bernoulli(k, 0.5, [8]),
  categorical: (k) => random.categorical(k, zeros([4, 10])),
  permutation: (k) => random.permutation(k, 6),
};

// A key must give these in every release.
test.each([
  [
    'split',
    [
      [362676774, -1655394964],
      [85746656, -1366281988],
    ],
  ],
  ['foldIn', [-405462780, 2015275389]],
  ['uniform', [0.2344406, 0.6615424, 0.2217979]],
  ['normal', [-1.4468902, -0.898674, 1.2386595]],
  ['truncatedNormal', [-1.4468902, -0.898674, 1.2386595]],
  ['integers', [946, 84, 964]],
  ['bernoulli', [1, 0, 1, 1, 0, 0, 1, 1]],
  ['categorical', [5, 5, 2, 7]],
  ['permutation', [0, 5, 1, 4, 2, 3]],
])('%s keeps its values', (name, values) => {
  expectClose(draws[name](key), values, 1e-6);
});

test.each(Object.entries(draws))('%s is the same eagerly, traced and batched', (_, draw) => {
  const keys = random.split(key);
  expect(trace(draw)(key).toArray()).toEqual(draw(key).toArray());
  expectClose(vmap(draw)(stack(keys)), stack(keys.map(draw)), 1e-6);
});

test('sizes may be unknown until the graph runs', () => {
  const noise = trace((x) => random.normal(key, x.shape), { signature: [spec('float32', ['n', 3])] });
  for (const rows of [0, 5]) expectClose(noise(zeros([rows, 3])), random.normal(key, [rows, 3]));
});

const count = 40_000;

test.each([
  ['uniform', () => random.uniform(key, [count], { min: 1, max: 3 }), 2, 2 / Math.sqrt(12)],
  ['float16 uniform', () => random.uniform(key, [count], { dtype: 'float16' }), 0.5, 1 / Math.sqrt(12)],
  ['normal', () => random.normal(key, [count], { mean: 1, stddev: 2, dtype: 'float64' }), 1, 2],
  ['truncatedNormal', () => random.truncatedNormal(key, [count]), 0, 0.8796],
  ['integers', () => random.integers(key, [count], { min: 1, max: 7, dtype: 'uint8' }), 3.5, 1.7078],
  ['bernoulli', () => random.bernoulli(key, 0.2, [count]), 0.2, 0.4],
])('%s has the right mean and deviation', (_, draw, center, deviation) => {
  const values = cast(draw(), 'float64');
  expectClose(stack([mean(values), std(values)]), [center, deviation], 0.02);
});

test('categorical follows its probabilities, and never picks an impossible class', () => {
  const picks = random.categorical(key, log(tensor([0.7, 0, 0.3])).add(zeros([count, 1])));
  const shares = mean(oneHot(picks, 3), { axis: 0 });
  expectClose(shares, [0.7, 0, 0.3], 0.01);
  expect(shares.toArray()[1]).toBe(0);
});

test('a permutation has each index or row once', () => {
  const order = random.permutation(key, 100);
  expect(sort(order).toArray()).toEqual([...new Array(100).keys()]);
  expect(random.permutation(key, sort(order)).toArray()).toEqual(order.toArray());
});

test('derived keys all differ', () => {
  const keys = [key, ...random.split(key, 50), ...[0, 1, -1].map((data) => random.foldIn(key, data))];
  expect(new Set(keys.map((each) => String(each.toArray()))).size).toBe(keys.length);
});

test.each([
  [() => random.uniform([3]), /random\.key\(seed\)/],
  [() => random.normal(ints([1, 2, 3]), [3]), /must be int32\[2\]/],
  [() => random.key(0.5), /integer/],
  [() => random.integers(key, [1], { min: 3, max: 3 }), /less than/],
  [() => random.uniform(key, [1], { dtype: 'int32' }), /float32/],
])('bad input %# names its cause', (action, message) => {
  expectError(action, 'INVALID_ARGUMENT', message);
});
