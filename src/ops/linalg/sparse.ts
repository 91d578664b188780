import { attr } from '../../graph/attrs.js';
import { INDICES, NUMBERS } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { mergeDims, mergeShapes } from '../../graph/shape.js';
import { extentsOf, hasSizes } from '../arrays/extents.js';
import { conj } from '../elementwise/family.js';
import { asColumn, matrixShape, transposeMatrices } from './matrices.js';

const off = attr.bool(false);

/** A product of dense matrices, with hints that they hold many zeros. */
export const SparseMatMul = defineOp({
  name: 'SparseMatMul',
  inputs: { a: 'Ta', b: 'Tb' },
  outputs: { product: 'float32' },
  attrs: {
    transpose_a: off,
    transpose_b: off,
    a_is_sparse: off,
    b_is_sparse: off,
    Ta: attr.type(['float32'], 'float32'),
    Tb: attr.type(['float32'], 'float32'),
  },
  expand: (b, factors, { transpose_a, transpose_b }) => b.op('MatMul', factors, { transpose_a, transpose_b }),
});

/** Multiplies a matrix that is given by its entries, without making it dense. */
export const SparseTensorDenseMatMul = defineOp({
  name: 'SparseTensorDenseMatMul',
  inputs: {
    a_indices: { type: 'Tindices', rank: 2 },
    a_values: { type: 'T', rank: 1 },
    a_shape: { type: 'int64', rank: 1 },
    b: { type: 'T', rank: 2 },
  },
  outputs: { product: 'T' },
  attrs: { T: attr.type(NUMBERS), Tindices: attr.type(INDICES, 'int64'), adjoint_a: off, adjoint_b: off },
  infer([indices, values, shape, dense], { adjoint_a, adjoint_b }) {
    mergeShapes(indices.shape, [values.shape?.[0] ?? null, 2]);
    mergeShapes(shape.shape, [2]);
    const [rows, inner] = oriented(shape.elements ?? [null, null], adjoint_a);
    const right = matrixShape(dense, adjoint_b);
    mergeDims(inner, right.rows, 'inner sizes');
    return [{ shape: [rows, right.columns] }];
  },
  expand(b, [indices, values, shape, dense], { adjoint_a, adjoint_b }) {
    const [height, inner] = oriented(extentsOf(b, shape, [2]), adjoint_a);
    const checked = b.check(indices, b.greaterEqual(indices, 0), 'an index is negative');
    const [rows, columns] = oriented(b.execute('Unpack', [checked], { num: 2, axis: 1 }), adjoint_a);
    const right = adjoint_b ? conj(b, transposeMatrices(b, dense)) : dense;
    const table = b.check(right, b.sizes.equal(inner, b.sizes.at(right, 0)), 'the inner sizes differ');
    const entries = b.check(values, hasSizes(b, values, b.sizes.of(rows)), 'each value needs one index');
    const terms = b.mul(asColumn(b, adjoint_a ? conj(b, entries) : entries), b.gather(table, columns));
    return b.op('UnsortedSegmentSum', [terms, rows, height]);
  },
});

function oriented<T>(pair: readonly T[], transposed: boolean): readonly T[] {
  return transposed ? pair.toReversed() : pair;
}
