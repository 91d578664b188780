import {
  bincount,
  execute,
  grad,
  histogram,
  segmentMax,
  segmentMean,
  segmentMin,
  segmentProd,
  segmentSum,
  sum,
  tensor,
  vmap,
  zeros,
} from 'tracegraph';
import { test } from 'vitest';
import { expectClose, expectError, ints } from '../../support.js';

const [NAN, LARGEST] = [Number.NaN, 3.4028234663852886e38];
const op = (name, inputs, attrs) => execute(name, inputs, attrs)[0];
const gradientOf = (f, values, ids) => grad((x) => sum(f(x, ints(ids), 2)))(tensor(values));
const data = tensor([1, 2, 4]);

// biome-ignore format: a row for each case
test.each([
  ['a negative id', () => segmentSum(data, ints([2, -7, 2]), 3), [0, 0, 5]],
  ['a matrix of ids', () => segmentSum(tensor([[1, 2], [4, 8]]), ints([[0, 1], [1, 1]]), 2), [1, 14]],
  ['a scalar id', () => segmentSum(data, ints(1), 2), [[0, 0, 0], [1, 2, 4]]],
  ['no segments', () => segmentSum(zeros([0]), ints([]), 0), []],
  ['a mean', () => segmentMean(data, ints([0, 0, 2]), 3), [1.5, 0, 4]],
  ['an empty or infinite minimum', () => segmentMin(tensor([Infinity]), ints([0]), 2), [LARGEST, LARGEST]],
  ['an empty float16 minimum', () => segmentMin(tensor([1], { dtype: 'float16' }), ints([0]), 2), [1, 65504]],
  ['an empty int8 maximum', () => segmentMax(tensor([1], { dtype: 'int8' }), ints([0]), 2), [1, -128]],
  ['NaN in any position', () => segmentMin(tensor([NAN, 1, 1, NAN]), ints([0, 0, 1, 1]), 2), [NAN, NAN]],
  ['the gradient of tied minima', () => gradientOf(segmentMin, [1, 1, 2, 0], [0, 0, 0, -1]), [0.5, 0.5, 0, 0]],
  ['the gradient of products with zeros', () => gradientOf(segmentProd, [0, 3, 0, 0], [0, 0, 1, 1]), [3, 0, 0, 0]],
  ['ids for each example', () => vmap((ids) => segmentSum(data, ids, 2))(ints([[0, 0, 1], [1, -1, 0]])), [[3, 4], [4, 1]]],
  ['SegmentMax', () => op('SegmentMax', [tensor([-Infinity, -2]), ints([0, 2])]), [-Infinity, 0, -2]],
  ['SegmentProd', () => op('SegmentProd', [data, ints([0, 2, 2])]), [1, 1, 8]],
  ['SegmentMean', () => op('SegmentMean', [ints([-3, -4]), ints([1, 1])]), [0, -3]],
  ['SegmentSumV2', () => op('SegmentSumV2', [data, ints([0, 0, 1]), 3]), [3, 4, 0]],
  ['SparseSegmentSqrtN', () => op('SparseSegmentSqrtN', [data, ints([2, 2]), ints([1, 1])]), [0, 8 / Math.SQRT2]],
  ['SparseSegmentMeanGrad', () => op('SparseSegmentMeanGrad', [data, ints([1, 0, 1]), ints([0, 2, 2]), 3]), [2, 3, 0]],
  ['bincount', () => bincount(ints([1, 1, 3, 9]), 4), [0, 2, 0, 1]],
  ['weights', () => bincount(ints([1, 1, 0]), 2, { weights: data }), [4, 3]],
  ['DenseBincount', () => op('DenseBincount', [ints([[1, 1], [0, 5]]), 2, zeros([0])], { binary_output: true }), [[0, 1], [1, 0]]],
  ['histogram', () => histogram(tensor([-9, 0, 1.5, 2, Infinity]), 2, { range: [0, 4] }), [3, 2]],
  ['Bucketize', () => op('Bucketize', [data], { boundaries: [2, 3] }), [0, 1, 2]],
])('%s', (_, compute, expected) => {
  expectClose(compute(), expected);
});

test.each([
  ['an id past the count', () => segmentMin(data, ints([0, 1, 2]), 2), /segment id/],
  ['a negative count', () => segmentMin(zeros([0]), ints([]), -1), /segments/],
  ['ids that do not start the shape', () => segmentMin(data, ints([0]), 2), /must start/],
  ['unsorted ids', () => op('SegmentSum', [data, ints([1, 0, 1])]), /sorted/],
  ['a negative value to count', () => bincount(ints([-1]), 2), /negative/],
  ['NaN in a histogram', () => histogram(tensor([NAN]), 2, { range: [0, 1] }), /NaN/],
])('%s is refused', (_, compute, message) => {
  expectError(compute, 'INVALID_ARGUMENT', message);
});
