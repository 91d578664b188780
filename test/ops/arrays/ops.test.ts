import { execute, grad, spec, sum, tensor, trace } from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { expectError, ints } from '../../support.js';

const longs = (values) => tensor(values, { dtype: 'int64' });
const matrix = tensor([
  [1, 2, 3],
  [4, 5, 6],
]);
const image = tensor([1, 2, 3, 4], { shape: [1, 2, 2, 1] });
const three = tensor([7, 8, 9]);
const margins = [
  [0, 0],
  [0, 0],
];
const splits = longs([0, 2, 2, 3]);
const entries = longs([
  [2, 0],
  [0, 1],
  [0, 0],
]);

/** The ops that no array function reaches: each with its inputs, its attributes and all of its outputs. */
const CASES = [
  ['SpaceToDepth', [image], { block_size: 2 }, [[[[[1, 2, 3, 4]]]]]],
  ['DepthToSpace', [tensor([[[[1, 2, 3, 4]]]])], { block_size: 2 }, [image.toArray()]],
  ['SpaceToBatch', [image, margins], { block_size: 2 }, [[[[[1]]], [[[2]]], [[[3]]], [[[4]]]]]],
  [
    'SpaceToBatchND',
    [matrix, [2], [[1, 0]]],
    {},
    [
      [
        [0, 2],
        [0, 5],
        [1, 3],
        [4, 6],
      ],
    ],
  ],
  ['BatchToSpaceND', [matrix, [2], [[1, 0]]], {}, [[[4, 2, 5, 3, 6]]]],
  [
    'MatrixBandPart',
    [matrix, 0, 1],
    {},
    [
      [
        [1, 2, 0],
        [0, 5, 6],
      ],
    ],
  ],
  [
    'MatrixDiagPartV3',
    [matrix, [-1, 0], 9],
    {},
    [
      [
        [1, 5],
        [4, 9],
      ],
    ],
  ],
  [
    'MatrixSetDiag',
    [matrix, tensor([8, 9])],
    {},
    [
      [
        [8, 2, 3],
        [4, 9, 6],
      ],
    ],
  ],
  [
    'Diag',
    [tensor([1, 2])],
    {},
    [
      [
        [1, 0],
        [0, 2],
      ],
    ],
  ],
  [
    'ReverseSequence',
    [matrix, ints([2, 3])],
    { seq_dim: 1 },
    [
      [
        [2, 1, 3],
        [6, 5, 4],
      ],
    ],
  ],
  ['InvertPermutation', [ints([2, 0, 1])], {}, [[1, 2, 0]]],
  ['DynamicPartition', [three, ints([1, 0, 1])], { num_partitions: 2 }, [[8], [7, 9]]],
  ['DynamicStitch', [ints([2, 0]), ints(1), tensor([7, 8]), tensor(9)], {}, [[8, 9, 7]]],
  [
    'ListDiff',
    [three, tensor([8, 1])],
    {},
    [
      [7, 9],
      [0, 2],
    ],
  ],
  ['BroadcastArgs', [ints([2, 1]), ints([3])], {}, [[2, 3]]],
  ['BroadcastGradientArgs', [ints([2, 1]), ints([3])], {}, [[1], [0]]],
  [
    'UnravelIndex',
    [ints([5, 1]), ints([2, 3])],
    {},
    [
      [
        [1, 0],
        [2, 1],
      ],
    ],
  ],
  ['MirrorPadGrad', [three, [[1, 0]]], { mode: 'REFLECT' }, [[8, 16]]],
  ['StridedSliceGrad', [[4], [3], [0], [-2], tensor([7, 8])], {}, [[0, 8, 0, 7]]],
  ['TensorScatterSub', [three, ints([[0], [0]]), tensor([1, 2])], {}, [[4, 8, 9]]],
  ['GatherNd', [three, ints([[3], [1]])], { bad_indices_policy: 'IGNORE' }, [[0, 8]]],
  ['InplaceAdd', [three, ints([1]), tensor([2])], {}, [[7, 10, 9]]],
  ['SparseToDense', [ints([0, 2]), [3], tensor([5, 6]), tensor(-1)], {}, [[5, -1, 6]]],
  [
    'SparseReorder',
    [entries, three, longs([3, 2])],
    {},
    [
      [
        [0, 0],
        [0, 1],
        [2, 0],
      ],
      [9, 8, 7],
    ],
  ],
  ['SparseReshape', [entries, longs([3, 2]), longs([-1])], {}, [[[4], [1], [0]], [6]]],
  [
    'SparseFillEmptyRows',
    [entries, three, longs([3, 2]), -1],
    {},
    [
      [
        [0, 1],
        [0, 0],
        [1, 0],
        [2, 0],
      ],
      [8, 9, -1, 7],
      [0, 1, 0],
      [3, 0, 1],
    ],
  ],
  [
    'RaggedRange',
    [ints([0, 5]), ints([2, 4]), ints(1)],
    {},
    [
      [0, 2, 2],
      [0, 1],
    ],
  ],
  [
    'RaggedGather',
    [splits, three, ints([2, 0])],
    { OUTPUT_RAGGED_RANK: 1 },
    [
      [0, 1, 3],
      [9, 7, 8],
    ],
  ],
  [
    'RaggedTensorToSparse',
    [splits, three],
    {},
    [
      [
        [0, 0],
        [0, 1],
        [2, 0],
      ],
      [7, 8, 9],
      [3, 2],
    ],
  ],
  ['FakeQuantWithMinMaxVars', [tensor([-5, 0.4, 0.6, 5]), -1.2, 1.8], { num_bits: 2 }, [[-1, 0, 1, 2]]],
  ['Snapshot', [three], {}, [[7, 8, 9]]],
  ['CheckNumerics', [three], { message: 'loss' }, [[7, 8, 9]]],
];

/** Lists stay constant, and tensors become inputs whose sizes are unknown. */
function withUnknownSizes(op, inputs, attrs) {
  const signature = inputs.map((x) =>
    x.dtype
      ? spec(
          x.dtype,
          x.shape.map(() => null),
        )
      : x,
  );
  return trace((...args) => execute(op, args, attrs), { signature })(...inputs);
}

describe.each([
  ['eager', execute],
  ['with unknown sizes', withUnknownSizes],
])('%s', (_, run) => {
  test.each(CASES)('%s', (op, inputs, attrs, expected) => {
    expect(run(op, inputs, attrs).map((y) => y.toArray())).toEqual(expected);
  });

  test.each([
    ['InvertPermutation', [ints([0, 0])], {}, /not a permutation/],
    ['ReverseSequence', [matrix, ints([4, 0])], { seq_dim: 1 }, /length is out of range/],
    ['DynamicPartition', [three, ints([0, 1, 2])], { num_partitions: 2 }, /out of range/],
    ['SparseToDense', [ints([2, 0]), [3], tensor(1), tensor(0)], {}, /in order/],
    ['EnsureShape', [three], { shape: [2] }, /differ|must have shape/],
    ['CheckNumerics', [tensor([1, Number.NaN])], { message: 'loss' }, /loss: a value is NaN/],
  ])('%s refuses bad values', (op, inputs, attrs, message) => {
    expectError(() => run(op, inputs, attrs), 'INVALID_ARGUMENT', message);
  });
});

test('the gradient of fake quantisation passes through the rounding, and goes to the bounds outside them', () => {
  const total = (inputs) => sum(execute('FakeQuantWithMinMaxVars', inputs)[0]);
  const gradients = grad(total)([tensor([-5, 0.3, 5, 6]), tensor(-1), tensor(1)]);
  expect(gradients.map((x) => x.toArray())).toEqual([[0, 1, 0, 0], 1, 2]);
});

test('PreventGradient says why there is no gradient', () => {
  const total = (x) => sum(execute('PreventGradient', [x], { message: 'fused' })[0]);
  expectError(() => grad(total)(three), 'FAILED_PRECONDITION', /forbids a gradient here: fused/);
});
