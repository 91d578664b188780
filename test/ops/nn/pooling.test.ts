import fc from 'fast-check';
import { avgPool, execute, grad, maxPool, mul, spec, sum, tensor, trace, vmap, zeros } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, expectError, sample } from '../../support.js';

const times = (count, f) => Array.from({ length: count }, (_, i) => f(i));

/** For each window of one plane, the flat indices that it covers. */
function windowsOf(size, { window, strides, padding }) {
  const [rows, columns] = size.map((length, axis) => {
    const stops = Math.ceil((padding === 'same' ? length : length - window[axis] + 1) / strides[axis]);
    const before = Math.max((stops - 1) * strides[axis] + window[axis] - length, 0) >> 1;
    const covered = (stop) => times(window[axis], (tap) => stop * strides[axis] + tap - before);
    return times(stops, (stop) => covered(stop).filter((i) => i >= 0 && i < length));
  });
  return rows.flatMap((ys) => columns.map((xs) => ys.flatMap((y) => xs.map((x) => y * size[1] + x))));
}

const pairOf = (min, max) => fc.tuple(fc.integer({ min, max }), fc.integer({ min, max }));

const pools = fc.record({
  size: fc.oneof(fc.constant([6, 6]), pairOf(4, 7)),
  window: pairOf(1, 4),
  strides: fc.option(pairOf(1, 3)),
  padding: fc.constantFrom('same', 'valid'),
  dtype: fc.constantFrom('float32', 'float64'),
  isSizeKnown: fc.boolean(),
});

test.each([
  ['maxPool', maxPool, (places, values) => [places.reduce((best, i) => (values[i] > values[best] ? i : best))]],
  ['avgPool', avgPool, (places) => places],
])('%s and its gradient follow their definitions, ties included', (_, pool, sourcesOf) => {
  const check = ({ size, window, strides, padding, dtype, isSizeKnown }) => {
    const options = { window, strides: strides ?? window, padding };
    const values = [...sample([size[0] * size[1]], { dtype: 'int32', low: -3, high: 1 }).dataSync()];
    const sources = windowsOf(size, options).map((places) => sourcesOf(places, values));
    const gradient = values.map(() => 0);
    const means = sources.map((places) => places.reduce((mean, i) => mean + values[i] / places.length, 0));
    for (const [n, places] of sources.entries()) for (const i of places) gradient[i] += (2 * means[n]) / places.length;

    const x = tensor(values, { dtype, shape: [1, ...size, 1] });
    const f = (y) => [pool(y, options), grad((z) => sum(mul(pool(z, options), pool(z, options))))(y)];
    const [y, dx] = trace(f, { signature: [spec(dtype, isSizeKnown ? x.shape : [null, null, null, null])] })(x);
    expectClose(y.reshape([-1]), means);
    expectClose(dx.reshape([-1]), gradient);
  };
  fc.assert(fc.property(pools, check), { seed: 1, numRuns: 25 });
});

const row = (values, dtype = 'float32') => tensor(values, { dtype, shape: [1, values.length, 1] });

test.each([
  ['float32', [-Infinity, -Infinity, Infinity, Infinity], [1, 0, 1, 0]],
  ['float64', [Number.NaN, 1, 1, Number.NaN], [1, 0, 1, 0]],
])('in %s the gradient of %j goes where TensorFlow sends it', (dtype, values, expected) => {
  expect([...grad((x) => sum(maxPool(x, { window: 2 })))(row(values, dtype)).dataSync()]).toEqual(expected);
});

test.each([
  ['float64', [Number.NaN, 1, 2, Number.NaN], [1, 2]],
  ['uint8', [255, 1, 0, 0], [255, 0]],
  ['int32', [2 ** 31 - 2, 2 ** 31 - 1, -5, -7], [2 ** 31 - 1, -5]],
  ['int64', [2n ** 60n, 2n ** 60n + 1n, -1n, -2n], [2n ** 60n + 1n, -1n]],
])('maxPool of %s is exact', (dtype, values, expected) => {
  expect([...maxPool(row(values, dtype), { window: 2 }).dataSync()]).toEqual(expected);
});

test('MaxPoolWithArgmax counts from the start of each image', () => {
  const x = tensor([1, 8, 2, 7, 4, 5, 3, 6], { shape: [2, 1, 2, 2] });
  const results = execute('MaxPoolWithArgmax', [x], { ksize: [1, 1, 2, 1], strides: [1, 1, 2, 1], padding: 'VALID' });
  expect(results.map((each) => each.reshape([-1]).toArray())).toEqual([
    [2, 8, 4, 6],
    [2, 1, 0, 3],
  ]);
});

test.each([maxPool, avgPool])('vmap of %o and its gradient is a pool of one batch', (pool) => {
  const f = grad((x) => sum(pool(x, { window: 2, strides: 1 })));
  const x = sample([3, 2, 4, 4, 4, 2]);
  expectClose(vmap(f)(x), f(x.reshape([6, 4, 4, 4, 2])).reshape(x.shape));
});

test.each([maxPool, avgPool])('%o takes an empty batch', (pool) => {
  expect(grad((x) => sum(pool(x, { window: 2 })))(zeros([0, 4, 4, 3])).shape).toEqual([0, 4, 4, 3]);
});

test.each([
  [[4, 4], { window: 2 }, /1 to 3 spatial axes/],
  [[1, 4, 4, 1], {}, /window must be a positive integer or a list of 2/],
  [[1, 4, 4, 1], { window: 5 }, /does not fit/],
  [[1, 4, 4, 1], { window: 2, padding: 1 }, /padding must be 'same' or 'valid'/],
])('a pool of %j refuses %j', (shape, options, message) => {
  expectError(() => maxPool(zeros(shape), options), 'INVALID_ARGUMENT', message);
});
