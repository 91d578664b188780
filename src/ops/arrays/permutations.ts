import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp, type OpDefinition } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, mergeDims, mergeShapes, normalizeAxis } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { conj } from '../elementwise/family.js';
import { hasSizes, requireShape } from './extents.js';
import { checkIndices } from './indexing.js';

const T = attr.type();

export const InvertPermutation = defineOp({
  name: 'InvertPermutation',
  inputs: { x: { type: 'T', rank: 1 } },
  outputs: { y: 'T' },
  attrs: { T: attr.type(INDICES, 'int32') },
  infer([{ shape, elements }]) {
    const inverse = elements?.map((_, value) => elements.indexOf(value));
    return [{ shape: shape ?? [null], elements: inverse?.includes(-1) ? undefined : inverse }];
  },
  expand(b, [x]) {
    const positions = b.cast(b.range(0, b.sizes.at(x, 0)), x.dtype);
    const inverse = b.op('TensorScatterUpdate', [b.zerosLike(x), b.expandDims(x, 1), positions]);
    return b.check(inverse, b.equal(b.gather(inverse, x), positions), 'it is not a permutation: a value repeats');
  },
});

export const ConjugateTranspose = defineOp({
  name: 'ConjugateTranspose',
  inputs: { x: 'T', perm: { type: 'Tperm', constant: true } },
  outputs: { y: 'T' },
  attrs: { T, Tperm: attr.type(INDICES, 'int32') },
  expand: (b, [x, perm]) => b.op('Transpose', [conj(b, x), perm]),
});

export const Reverse = defineOp({
  name: 'Reverse',
  inputs: { tensor: 'T', dims: { type: 'bool', rank: 1, constant: true } },
  outputs: { output: 'T' },
  attrs: { T },
  infer([{ shape }, dims]) {
    if (shape?.length) requireShape('dims', dims, [shape.length]);
    return [{ shape }];
  },
  expand: (b, [x, { ints }]) => b.op('ReverseV2', [x, axesBetween(0, x.rank).filter((axis) => ints[axis])]),
});

export const ReverseSequence = defineOp({
  name: 'ReverseSequence',
  inputs: { input: 'T', seq_lengths: { type: 'Tlen', rank: 1 } },
  outputs: { output: 'T' },
  attrs: { seq_dim: attr.int(), batch_dim: attr.int(0), T, Tlen: attr.type(INDICES, 'int64') },
  infer([{ dims }, lengths], { seq_dim, batch_dim }) {
    if (seq_dim === batch_dim || [seq_dim, batch_dim].some((axis) => axis < 0 || axis >= dims.length)) {
      throw invalid(`seq_dim and batch_dim must be two axes from 0 to ${dims.length - 1}`);
    }
    return [{ shape: dims.with(batch_dim, mergeDims(dims[batch_dim], lengths.shape?.[0] ?? null, 'batch sizes')) }];
  },
  expand(b, [x, given], { seq_dim, batch_dim }) {
    const longest = b.sizes.at(x, seq_dim);
    const fits = b.and(b.greaterEqual(given, 0), b.lessEqual(given, b.sizes.scalarLike(longest, given)));
    const lengths = b.expandDims(b.cast(b.check(given, fits, 'a length is out of range'), 'int32'), 1);
    const steps = b.range(0, longest);
    const sources = b.select(b.less(steps, lengths), b.sub(b.sub(lengths, 1), steps), steps);
    const axis = seq_dim < batch_dim ? seq_dim + 1 : seq_dim;
    return b.moveAxis(b.op('GatherV2', [b.moveAxis(x, batch_dim, 0), sources, axis], { batch_dims: 1 }), 0, batch_dim);
  },
});

export const Roll = defineOp({
  name: 'Roll',
  inputs: { input: 'T', shift: 'Tshift', axis: { type: 'Taxis', constant: true } },
  outputs: { output: 'T' },
  attrs: { T, Tshift: attr.type(INDICES), Taxis: attr.type(INDICES) },
  infer([x, shift, axes]) {
    if ((mergeShapes(shift.shape, axes.shape)?.length ?? 0) > 1) throw invalid('shift must be a scalar or a vector');
    if (x.shape) for (const axis of axes.knownInts ?? []) normalizeAxis(axis, x.rank);
    return [{ shape: x.shape }];
  },
  expand(b, [x, shift, { ints: axes }]) {
    const shifts = b.execute('Unpack', [b.reshape(shift, [axes.length])], { num: axes.length });
    return axes.reduce((y: Operand, axis, i) => {
      const size = b.sizes.at(x, axis);
      const period = b.sizes.max(size, 1);
      const steps = b.cast(b.floorMod(shifts[i], b.sizes.scalarLike(period, shift)), 'int32');
      if (!steps.knownInts || typeof size !== 'number') {
        return b.gather(y, b.floorMod(b.sub(b.range(0, size), steps), period), axis);
      }
      return b.concat(b.execute('SplitV', [y, [-1, steps.int], axis], { num_split: 2 }).toReversed(), axis);
    }, x);
  },
});

/** `data` with the axes that `labels` has flattened into one, and the labels as a vector. */
function labelledRows(b: Builder, data: Operand, labels: Operand): [Operand, Operand] {
  const sizes = b.sizes.of(data);
  const outer = sizes.slice(0, labels.rank);
  const checked = b.check(
    labels,
    hasSizes(b, labels, outer),
    'the shape of the data must start with that of its indices',
  );
  const count = b.sizes.product(outer);
  return [b.reshape(data, [count, ...sizes.slice(labels.rank)]), b.reshape(checked, [count])];
}

export const DynamicPartition = defineOp({
  name: 'DynamicPartition',
  inputs: { data: 'T', partitions: 'int32' },
  outputs: { outputs: { type: 'T', count: 'num_partitions' } },
  attrs: { num_partitions: attr.int(), T },
  expand(b, [data, partitions], { num_partitions }) {
    const [rows, labels] = labelledRows(b, data, checkIndices(b, partitions, [num_partitions]));
    return axesBetween(0, num_partitions).map((label) =>
      b.gather(rows, b.squeeze(b.op('Where', [b.equal(labels, label)]), [1])),
    );
  },
});

const stitching: Omit<OpDefinition<{ T: typeof T }>, 'name'> = {
  inputs: { indices: { type: 'int32', count: 'N' }, data: { type: 'T', count: 'N' } },
  outputs: { merged: 'T' },
  attrs: { T },
  expand(b, inputs) {
    const indices = inputs.slice(0, inputs.length / 2);
    const parts = indices.map((each, i) => labelledRows(b, inputs[indices.length + i], each));
    const rows = b.concat(
      parts.map(([each]) => each),
      0,
    );
    const targets = b.concat(
      parts.map(([, each]) => each),
      0,
    );
    const known = indices.map(({ knownInts }) => knownInts);
    const highest: Extent = known.every((each) => each !== undefined)
      ? known.flat().reduce((most, index) => Math.max(most, index), -1)
      : b.maximum(b.reduce('Max', targets), -1);
    const zeros = b.fill([b.sizes.add(highest, 1), ...b.sizes.of(rows).slice(1)], 0, rows.dtype);
    return b.op('TensorScatterUpdate', [zeros, b.expandDims(targets, 1), rows]);
  },
};

export const DynamicStitch = defineOp({ name: 'DynamicStitch', ...stitching });
export const ParallelDynamicStitch = defineOp({ name: 'ParallelDynamicStitch', ...stitching });
