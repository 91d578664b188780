import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES, NUMBERS } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { entriesOf } from './elements.js';
import { extentsOf, hasSizes } from './extents.js';
import { ravel } from './indexing.js';
import { countEach, placesInRows, rowLengths, splitsFromLengths } from './rows.js';

export const SparseToDense = defineOp({
  name: 'SparseToDense',
  inputs: {
    sparse_indices: 'Tindices',
    output_shape: { type: 'Tindices', rank: 1 },
    sparse_values: 'T',
    default_value: { type: 'T', rank: 0 },
  },
  outputs: { dense: 'T' },
  attrs: { validate_indices: attr.bool(true), T: attr.type(), Tindices: attr.type(INDICES) },
  infer: ([, shape]) => [{ shape: entriesOf(shape) }],
  expand(b, [given, shape, values, fill], { validate_indices }) {
    if (given.rank > 2 || values.rank > 1) throw invalid('the indices may have rank 2 at most, and the values rank 1');
    const sizes = extentsOf(b, shape, shape.staticShape);
    const count = given.rank === 0 ? 1 : b.sizes.at(given, 0);
    let indices = b.reshape(given, [count, sizes.length]);
    if (validate_indices) {
      const steps = rowLengths(b, b.concat([[-1], ravel(b, indices, sizes)], 0));
      indices = b.check(indices, b.greater(steps, 0), 'the indices must be in range, in order and not repeated');
    }
    const updates = values.rank === 0 ? b.broadcastTo(values, [count]) : values;
    return b.op('TensorScatterUpdate', [b.broadcastTo(fill, shape), indices, updates]);
  },
});

export const SparseTensorDenseAdd = defineOp({
  name: 'SparseTensorDenseAdd',
  inputs: {
    a_indices: { type: 'Tindices', rank: 2 },
    a_values: { type: 'T', rank: 1 },
    a_shape: { type: 'Tindices', rank: 1 },
    b: 'T',
  },
  outputs: { output: 'T' },
  attrs: { T: attr.type(NUMBERS), Tindices: attr.type(INDICES) },
  infer: ([, , , { shape }]) => [{ shape }],
  expand(b, [indices, values, shape, dense]) {
    const fits = hasSizes(b, dense, extentsOf(b, shape, [dense.rank]));
    return b.op('TensorScatterAdd', [b.check(dense, fits, 'the two tensors differ in shape'), indices, values]);
  },
});

const indexMatrix = { type: 'int64', rank: 2 };
const shapeVector = { type: 'int64', rank: 1 };

/** How far apart neighbours along each axis are in row-major order. */
function stridesOf(b: Builder, shape: Operand): Operand {
  return b.op('Cumprod', [shape, 0], { exclusive: true, reverse: true });
}

/** The positions that put a vector of keys in ascending order, with equal ones left in their own. */
function stableOrder(b: Builder, keys: Operand): Operand {
  return b.execute('TopKV2', [b.neg(keys), b.sizes.at(keys, 0)])[1];
}

export const SparseReorder = defineOp({
  name: 'SparseReorder',
  inputs: { input_indices: indexMatrix, input_values: { type: 'T', rank: 1 }, input_shape: shapeVector },
  outputs: { output_indices: 'int64', output_values: 'T' },
  attrs: { T: attr.type() },
  infer: ([indices, values]) => [{ shape: indices.shape }, { shape: values.shape }],
  expand(b, [indices, values, shape]) {
    const order = stableOrder(b, b.sum(b.mul(indices, stridesOf(b, shape)), [1]));
    return [b.gather(indices, order), b.gather(values, order)];
  },
});

export const SparseReshape = defineOp({
  name: 'SparseReshape',
  inputs: { input_indices: indexMatrix, input_shape: shapeVector, new_shape: shapeVector },
  outputs: { output_indices: 'int64', output_shape: 'int64' },
  // A sparse tensor's element count may be far past int32, so this is all done on int64 vectors.
  expand(b, [indices, from, asked]) {
    const isOpen = b.equal(asked, -1);
    const count = b.reduce('Prod', from);
    const given = b.reduce('Prod', b.select(isOpen, 1, asked));
    const resolved = b.select(isOpen, b.floorDiv(count, given), asked);
    const fits = b.and(
      b.and(b.equal(b.reduce('Prod', resolved), count), b.greaterEqual(asked, -1)),
      b.lessEqual(b.sum(b.cast(isOpen, 'int32')), 1),
    );
    const to = b.check(resolved, fits, 'the new shape does not have as many elements as the tensor');
    const [fromStrides, toStrides] = [from, to].map((shape) => stridesOf(b, shape));
    const flat = b.sum(b.mul(indices, fromStrides), [1], true);
    return [b.floorMod(b.floorDiv(flat, b.maximum(toStrides, 1)), b.maximum(to, 1)), to];
  },
});

export const SparseFillEmptyRows = defineOp({
  name: 'SparseFillEmptyRows',
  inputs: {
    indices: indexMatrix,
    values: { type: 'T', rank: 1 },
    dense_shape: shapeVector,
    default_value: { type: 'T', rank: 0 },
  },
  outputs: { output_indices: 'int64', output_values: 'T', empty_row_indicator: 'bool', reverse_index_map: 'int64' },
  attrs: { T: attr.type() },
  expand(b, [indices, values, shape, fill]) {
    const rank = b.sizes.at(shape, 0);
    const rows = b.gather(indices, 0, 1);
    const lengths = countEach(b, rows, extentsOf(b, b.gather(shape, 0), [])[0]);
    const splits = splitsFromLengths(b, b.maximum(lengths, 1));
    const ranks = b.cast(b.op('InvertPermutation', [stableOrder(b, rows)]), 'int64');
    const targets = b.add(ranks, b.gather(b.sub(splits, splitsFromLengths(b, lengths)), rows));
    const firsts = b.op('Pad', [
      b.expandDims(placesInRows(b, splits)[0], 1),
      [
        [0, 0],
        [0, b.sizes.sub(rank, 1)],
      ],
    ]);
    const fills = b.broadcastTo(fill, [b.sizes.at(firsts, 0)]);
    const at = b.expandDims(targets, 1);
    return [
      b.op('TensorScatterUpdate', [firsts, at, indices]),
      b.op('TensorScatterUpdate', [fills, at, values]),
      b.equal(lengths, 0),
      targets,
    ];
  },
});
