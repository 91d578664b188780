import { full, spec, tensor, trace, updateSlice, zeros } from 'tracegraph';
import { expect, test } from 'vitest';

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
