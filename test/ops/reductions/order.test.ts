import fc from 'fast-check';
import { argMax, argMin, argSort, execute, grad, mul, sort, sum, tensor, topK, zeros } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, expectError, ints } from '../../support.js';

const op = (name, inputs, attrs) => execute(name, inputs, attrs)[0];

// biome-ignore format: a row for each case
test.each([
  ['the first of a tie', () => argMax(tensor([[1, 5], [7, 7]]), { axis: 1 }), [1, 0]],
  ['a flat search', () => argMin(tensor([[1, 5], [0, 7]]), { keepDims: true }), [[2]]],
  ['a NaN that comes first', () => argMax(tensor([Number.NaN, 1, 2])), 2],
  ['the top of uint64', () => argMax(tensor([1n, 2n ** 63n], { dtype: 'uint64' })), 1],
  ['the top of int64', () => argMax(tensor([1, 2 ** 31], { dtype: 'int64' })), 1],
  ['topK along columns', () => topK(tensor([[3], [9], [5]]), 2, { axis: 0 }).indices, [[1], [2]]],
  ['the top 0', () => topK(tensor([1, 2]), 0).values, []],
  ['NaN sorts last', () => sort(tensor([2, Number.NaN, 1])), [1, 2, Number.NaN]],
  ['the gradient of a sort', () => grad((x) => sum(mul(sort(x), tensor([1, 2, 3]))))(tensor([9, 4, 6])), [3, 1, 2]],
  ['NthElement', () => op('NthElement', [tensor([[5, 1, 3]]), 0]), [1]],
  ['InTopKV2', () => op('InTopKV2', [tensor([[1, 1], [1, 2], [1, 2]]), ints([1, 0, 5]), 1]), [1, 0, 0]],
])('%s', (_, compute, expected) => {
  expectClose(compute(), expected);
});

test.each(['float16', 'float32', 'float64', 'int8', 'uint16', 'int32', 'uint32', 'int64', 'uint64'])(
  'sorting %s is stable in both directions',
  (dtype) => {
    const property = fc.property(fc.array(fc.nat(5), { maxLength: 40 }), fc.boolean(), (values, descending) => {
      const order = [...values.keys()].sort((i, j) => (values[i] - values[j]) * (descending ? -1 : 1));
      const x = tensor(values, { dtype });
      expect(argSort(x, { descending }).toArray()).toEqual(order);
      expect(sort(x, { descending }).toArray()).toEqual(order.map((i) => values[i]));
    });
    fc.assert(property, { seed: 1, numRuns: 20 });
  },
);

test.each([
  ['an empty axis', () => argMax(zeros([2, 0]), { axis: 1 }), /empty/],
  ['too large a k', () => topK(zeros([2]), 3), /k must be/],
  ['too large an n', () => op('NthElement', [zeros([2]), 2]), /n must be|k must be/],
])('%s is refused', (_, compute, message) => {
  expectError(compute, 'INVALID_ARGUMENT', message);
});
