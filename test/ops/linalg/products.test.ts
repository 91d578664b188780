import { cross, dot, einsum, execute, grad, matmul, ones, outer, spec, sum, tensor, trace, zeros } from 'tracegraph';
import { expect, test } from 'vitest';
import { countOps, expectClose, expectError, ints, sample } from '../../support.js';

const SIZES = { b: 2, i: 3, j: 4, k: 2, l: 1 };

/** Every assignment of an index to each label, in row-major order. */
const assignments = (labels) =>
  [...labels].reduce(
    (all, label) => all.flatMap((each) => Array.from({ length: SIZES[label] }, (_, i) => ({ ...each, [label]: i }))),
    [{}],
  );

const shapeOf = (term) => [...term].map((label) => SIZES[label]);
const offsetOf = (term, indices) => [...term].reduce((offset, label) => offset * SIZES[label] + indices[label], 0);

test.each([
  'ij,jk->ik',
  'ji,kj->ki',
  'bij,bjk->bik',
  'ibj,kjb->kbi',
  'bij,jk->bik',
  'ij,ij->',
  'i,j->ji',
  'ijl,jkb->i',
  'ii->i',
  'iji->',
  'i->ii',
  'ij,jk,kb->bi',
])('einsum %s is its definition', (equation) => {
  const [left, result] = equation.split('->');
  const terms = left.split(',');
  const operands = terms.map((term, i) => sample(shapeOf(term), { seed: i + 1 }));
  const expected = new Float64Array(assignments(result).length);
  for (const indices of assignments(new Set(terms.join('')))) {
    const factors = terms.map((term, i) => operands[i].dataSync()[offsetOf(term, indices)]);
    expected[offsetOf(result, indices)] += factors.reduce((product, factor) => product * factor);
  }
  expectClose(einsum(equation, ...operands), tensor(expected, { shape: shapeOf(result) }));
});

const longs = (values) => tensor(values, { dtype: 'int64' });
const bytes = (values) => tensor(values, { dtype: 'int8' });
const sparseTimes = (indices, dense, attrs) =>
  execute('SparseTensorDenseMatMul', [longs(indices), tensor([2, 3]), longs([2, 3]), dense], attrs)[0];

// biome-ignore format: a row for each case
test.each([
  ['a matrix times a vector', () => matmul(tensor([[1, 2], [3, 4]]), tensor([1, 1])), [3, 7]],
  ['a vector times a stack', () => matmul(tensor([1, 2]), ones([2, 2, 1])), [[3], [3]]],
  ['an empty inner axis', () => matmul(zeros([0, 2]), zeros([0, 1]), { transposeA: true }), [[0], [0]]],
  ['an empty inner axis that broadcasts', () => matmul(zeros([1, 1, 0]), zeros([2, 0, 1])), [[[0]], [[0]]]],
  ['bytes that wrap', () => matmul(bytes([100, 100]), bytes([1, 1])), -56],
  ['transposed integers', () => matmul(ints([[1], [2]]), ints([[3], [4]]), { transposeA: true }), [[11]]],
  ['dot', () => dot(tensor([1, 2]), ones([3, 2, 1])), [[3], [3], [3]]],
  ['outer', () => outer(tensor([1, 2]), tensor([3, 4])), [[3, 4], [6, 8]]],
  ['cross', () => cross(tensor([1, 0, 0]), tensor([[0, 1, 0], [0, 0, 1]])), [[0, 0, 1], [0, -1, 0]]],
  ['an implicit result', () => einsum('...i,i', ones([2, 3]), ones([3])), [3, 3]],
  ['a sparse product', () => sparseTimes([[0, 2], [0, 1]], tensor([[1], [10], [100]])), [[230], [0]]],
  ['a sparse adjoint', () => sparseTimes([[0, 2], [1, 1]], tensor([[1], [10]]), { adjoint_a: true }), [[0], [30], [2]]],
])('%s', (_, compute, expected) => {
  expectClose(compute(), expected);
});

test('a batch axis of unknown size may turn out to broadcast', () => {
  const stack = spec('float32', [null, 1, 1]);
  const gradient = trace(
    grad((x, y) => sum(matmul(x, y))),
    { signature: [stack, stack] },
  );
  expect(gradient(ones([1, 1, 1]), ones([3, 1, 1])).toArray()).toEqual([[[3]]]);
  expect(gradient(ones([2, 1, 1]), ones([2, 1, 1])).toArray()).toEqual([[[1]], [[1]]]);
});

test('the gradient of a shared weight is one product, not a sum of many', () => {
  const { graph } = trace(grad((w, x) => sum(matmul(x, w)))).concrete(ones([3, 2]), ones([5, 4, 3]));
  expect(countOps(graph, 'MatMul')).toBe(1);
});

test.each([
  ['inner sizes that differ', () => matmul(ones([2, 3]), ones([2, 3])), /3 and 2 differ/],
  ['a scalar factor', () => matmul(tensor(1), ones([2])), /mul\(\)/],
  ['a label of two sizes', () => einsum('i,i->i', ones([1]), ones([2])), /1 and 2 differ/],
  ['an unknown label', () => einsum('i->j', ones([1])), /in no operand/],
  ['a cross product in the plane', () => cross(ones([2]), ones([2])), /3 elements/],
])('%s is refused', (_, compute, message) => {
  expectError(compute, 'INVALID_ARGUMENT', message);
});

test.each([
  [
    [30, 0],
    [4, 0, 20],
  ],
  [
    [4, 30, 0],
    [4, 0, 20],
  ],
  [
    [4, 30, 0],
    [0, 20],
  ],
])('a stack of products of %j and %j is zeros throughout, whatever its memory held', (left, right) => {
  const filled = (shape) => ones(shape.map((size) => size || 1));
  for (let round = 0; round < 5; round++) {
    matmul(filled(left), filled(right));
    expect(matmul(zeros(left), zeros(right)).dataSync()).toEqual(new Float32Array(4 * 30 * 20));
  }
});
