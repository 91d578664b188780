import { argMax, logSoftmax, matmul, max, min, softmax, tensor, topK, trace, withDevice, zeros } from 'tracegraph';
import { test } from 'vitest';
import { expectClose } from '../support.js';

const nonFinite = tensor([
  [-Infinity, -Infinity],
  [Number.NaN, 1],
  [1, Number.NaN],
  [-Infinity, 0],
]);

test.each([
  ['a product with an inner size of 0', (x) => matmul(x, zeros([2, 0, 2])), zeros([3, 0])],
  ['the largest of nothing', (x) => max(x, { axis: 1 }), zeros([2, 0])],
  ['the smallest of no rows', (x) => min(x, { axis: 1 }), zeros([0, 2])],
  ['a softmax of no classes', (x) => softmax(x), zeros([2, 0])],
  ['a softmax of no rows', (x) => softmax(x), zeros([0, 2])],
  ['a logSoftmax of no classes', (x) => logSoftmax(x), zeros([2, 0])],
  ['the top of no rows', (x) => topK(x, 1).indices, zeros([0, 2])],
  ['a softmax of NaN', (x) => softmax(x), nonFinite],
  ['a logSoftmax of NaN', (x) => logSoftmax(x), nonFinite],
  ['the largest of NaN', (x) => max(x, { axis: 1 }), nonFinite],
  ['a search past NaN', (x) => argMax(x, { axis: 1 }), nonFinite],
])('%s is the same on the GPU', (_, f, x) => {
  expectClose(trace(f, { device: 'gpu' })(x), f(x));
  expectClose(
    withDevice('gpu', () => f(x)),
    f(x),
  );
});
