import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES, isInteger } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { extentsOf } from './extents.js';
import { countEach, placesInRows, rowLengths, splitsFromLengths, takeRows, valueCount } from './rows.js';
import { gridOf } from './windows.js';

export const RaggedRange = defineOp({
  name: 'RaggedRange',
  inputs: { starts: 'T', limits: 'T', deltas: 'T' },
  outputs: { rt_nested_splits: 'Tsplits', rt_dense_values: 'T' },
  attrs: { T: attr.type(['float32', 'float64', ...INDICES], 'int32'), Tsplits: attr.type(INDICES, 'int64') },
  expand(b, bounds, { T, Tsplits }) {
    if (bounds.some(({ rank }) => rank > 1)) throw invalid('the bounds must be scalars or vectors');
    const vector = bounds.find(({ rank }) => rank === 1);
    const rows = [vector ? b.sizes.at(vector, 0) : 1];
    const [starts, limits, given] = bounds.map((x) => (x.rank === 0 ? b.broadcastTo(x, rows) : b.reshape(x, rows)));
    const deltas = b.check(given, b.notEqual(given, 0), 'a delta must not be 0');
    const back = b.sub(starts, limits);
    const lengths = b.neg(isInteger(T) ? b.floorDiv(back, deltas) : b.op('Floor', [b.div(back, deltas)]));
    const splits = splitsFromLengths(b, b.cast(b.maximum(lengths, 0), Tsplits));
    const [row, place] = placesInRows(b, splits);
    return [splits, b.add(b.gather(starts, row), b.mul(b.cast(place, T), b.gather(deltas, row)))];
  },
});

export const RaggedGather = defineOp({
  name: 'RaggedGather',
  inputs: {
    params_nested_splits: { type: 'Tsplits', count: 'PARAMS_RAGGED_RANK', rank: 1 },
    params_dense_values: 'Tvalues',
    indices: 'Tindices',
  },
  outputs: { output_nested_splits: { type: 'Tsplits', count: 'OUTPUT_RAGGED_RANK' }, output_dense_values: 'Tvalues' },
  attrs: {
    Tvalues: attr.type(),
    Tindices: attr.type(INDICES),
    Tsplits: attr.type(INDICES, 'int64'),
    OUTPUT_RAGGED_RANK: attr.int(),
  },
  expand(b, inputs, { Tsplits, OUTPUT_RAGGED_RANK }) {
    const [values, indices] = inputs.slice(-2);
    const sizes = b.sizes.of(indices);
    const uniform = sizes.slice(1).map((size, axis) => {
      const rows = b.sizes.product(sizes.slice(0, axis + 1));
      return b.cast(b.mul(b.range(0, b.sizes.add(rows, 1)), size), Tsplits);
    });
    let positions = b.reshape(indices, [b.sizes.product(sizes)]);
    const ragged = inputs.slice(0, -2).map((splits) => {
      const taken = takeRows(b, splits, positions);
      positions = taken.positions;
      return taken.splits;
    });
    const splits = [...uniform, ...ragged.slice(indices.rank === 0 ? 1 : 0)];
    if (splits.length !== OUTPUT_RAGGED_RANK) throw invalid(`OUTPUT_RAGGED_RANK must be ${splits.length}`);
    return [...splits, b.gather(values, positions)];
  },
});

export const RaggedTensorToTensor = defineOp({
  name: 'RaggedTensorToTensor',
  inputs: {
    shape: 'Tshape',
    values: 'T',
    default_value: 'T',
    row_partition_tensors: { type: 'Tindex', count: 'num_row_partition_tensors' },
  },
  outputs: { result: 'T' },
  attrs: {
    T: attr.type(),
    Tindex: attr.type(INDICES),
    Tshape: attr.type(INDICES),
    row_partition_types: attr.strings(),
  },
  expand(b, [shape, values, fill, ...partitions], { row_partition_types }) {
    const nested = nestedSplits(b, partitions, row_partition_types);
    const bounding = boundingSizes(b, nested, values);
    // A scalar shape leaves every size open, as -1 does one.
    const asked = shape.rank === 0 ? bounding.map(() => -1) : extentsOf(b, shape, [bounding.length]);
    const sizes = asked.map((size, axis): Extent => {
      if (typeof size === 'number') return size < 0 ? bounding[axis] : size;
      return b.select(b.less(size, 0), bounding[axis], size);
    });
    const inner = axesBetween(nested.length + 1, sizes.length);
    const kept = inner.map((axis) => b.sizes.min(sizes[axis], bounding[axis]));
    const cropped = b.slice(
      values,
      values.dims.map(() => 0),
      [-1, ...kept],
    );
    const rows = b.broadcastTo(fill, [b.sizes.at(values, 0), ...sizes.slice(nested.length + 1)]);
    const updates = inner.length > 0 ? b.op('UpdateSlice', [rows, cropped, values.dims.map(() => 0)]) : values;
    return b.op('TensorScatterUpdate', [b.broadcastTo(fill, sizes), denseIndices(b, nested), updates], {
      bad_indices_policy: 'IGNORE',
    });
  },
});

export const RaggedTensorToSparse = defineOp({
  name: 'RaggedTensorToSparse',
  inputs: { rt_nested_splits: { type: 'Tsplits', count: 'RAGGED_RANK', rank: 1 }, rt_dense_values: 'T' },
  outputs: { sparse_indices: 'int64', sparse_values: 'T', sparse_dense_shape: 'int64' },
  attrs: { T: attr.type(), Tsplits: attr.type(INDICES, 'int64') },
  expand(b, inputs) {
    const nested = inputs.slice(0, -1).map((splits) => b.cast(splits, 'int32'));
    const values = inputs[nested.length];
    const sizes = b.sizes.of(values);
    const count = b.sizes.product(sizes);
    const places = b.reshape(gridOf(b, sizes), [count, values.rank]);
    const outer = b.gather(denseIndices(b, nested), b.gather(places, 0, 1));
    const indices = b.concat([outer, b.sliceAxis(places, 1, 1, -1)], 1);
    const shape = b.op('Pack', boundingSizes(b, nested, values), { T: 'int32' });
    return [b.cast(indices, 'int64'), b.reshape(values, [count]), b.cast(shape, 'int64')];
  },
});

/** The sizes of the smallest dense tensor that holds a ragged one. */
function boundingSizes(b: Builder, nested: readonly Operand[], values: Operand): Extent[] {
  return [
    b.sizes.sub(b.sizes.at(nested[0], 0), 1),
    ...nested.map((splits) => b.maximum(b.reduce('Max', rowLengths(b, splits)), 0)),
    ...b.sizes.of(values).slice(1),
  ];
}

/** For each of the innermost values, its index along the first axis and along each ragged one. */
function denseIndices(b: Builder, nested: readonly Operand[]): Operand {
  const firsts = b.expandDims(b.range(0, b.sizes.sub(b.sizes.at(nested[0], 0), 1)), 1);
  return nested.reduce((outer, splits) => {
    const [rows, places] = placesInRows(b, splits);
    return b.concat([b.gather(outer, rows), b.expandDims(places, 1)], 1);
  }, firsts);
}

/** The int32 splits of each ragged axis, whichever way its rows were given. */
function nestedSplits(b: Builder, partitions: readonly Operand[], kinds: readonly string[]): Operand[] {
  const tensors = partitions.map((partition) => b.cast(partition, 'int32'));
  const skipped = kinds[0] === 'FIRST_DIM_SIZE' ? 1 : 0;
  if (kinds.length !== tensors.length || kinds.length === skipped)
    throw invalid('each ragged axis needs one partition');
  let rows: Extent | undefined = skipped ? b.reshape(tensors[0], []) : undefined;
  return tensors.slice(skipped).map((tensor, i) => {
    const kind = kinds[skipped + i];
    const isIds = kind === 'VALUE_ROWIDS' && rows !== undefined;
    if (!isIds && kind !== 'ROW_SPLITS') throw invalid(`the partition ${skipped + i} cannot be a ${kind}`);
    const splits = isIds ? splitsFromLengths(b, countEach(b, tensor, rows as Extent)) : tensor;
    rows = valueCount(b, splits);
    return splits;
  });
}
