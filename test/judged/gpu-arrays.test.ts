import { concat, full, spec, split, tensor, topK, trace, unstack, updateSlice, zeros } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, sample } from '../support.js';

test('a slice of an empty tensor is updated', () => {
  const matrix = spec('float32', [null, null]);
  const update = trace((x, part) => updateSlice(x, part, [1]), { device: 'gpu', signature: [matrix, matrix] });
  expect(update(zeros([2, 0]), zeros([1, 0])).toArray()).toEqual([[], []]);
  expect(update(zeros([2, 2]), tensor([[5]])).toArray()).toEqual([
    [0, 0],
    [5, 0],
  ]);
});

test('a uint8 fills a shape that is fed', () => {
  const fill = trace((shape) => full(shape, 200, { dtype: 'uint8' }), { device: 'gpu' });
  expect(fill(tensor([1], { dtype: 'int32' })).toArray()).toEqual([200]);
  expect(fill(tensor([3], { dtype: 'int32' })).toArray()).toEqual([200, 200, 200]);
});

test.each([
  ['unstack into many', (x) => unstack(x)],
  ['split into many', (x) => split(x, 18)],
  ['join many', (x) => [concat(split(x, 18).toReversed())]],
  ['topK below every finite float', (x) => Object.values(topK(x.relu().log(), 3))],
])('%s', (_, f) => {
  const x = sample([18, 3]);
  const expected = f(x);
  for (const [i, result] of trace(f, { device: 'gpu' })(x).entries()) expectClose(result, expected[i]);
});
