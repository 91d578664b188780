import { attr } from '../../graph/attrs.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp } from '../../graph/op.js';
import { isKnown, mergeDims, unknownDims } from '../../graph/shape.js';
import { rearranged } from './elements.js';
import { examplesOf } from './examples.js';
import {
  asRows,
  badIndicesPolicy,
  gatherAxes,
  indexDepth,
  moveAxes,
  rowsInBatches,
  widenIndices,
  withExampleNumbers,
} from './indexing.js';

const gathering = { Tparams: attr.type(), Tindices: attr.type(['int16', ...INDICES]) };

export const GatherV2 = defineOp({
  name: 'GatherV2',
  inputs: { params: 'Tparams', indices: 'Tindices', axis: { type: 'Taxis', rank: 0, constant: true } },
  outputs: { output: 'Tparams' },
  attrs: { batch_dims: attr.int(0), ...gathering, Taxis: attr.type(INDICES) },
  // An index out of range is left for the run to report, since the op may sit in a branch that guards against it.
  infer([params, indices, given], { batch_dims }) {
    if (!given.knownInts) {
      const own = batch_dims < 0 ? -batch_dims : indices.rank - batch_dims;
      return [{ shape: unknownDims(Math.max(0, params.rank - 1 + own)) }];
    }
    const [axis, shared] = gatherAxes(params, indices, given.int, batch_dims);
    const dims = params.dims.map((dim, i) => (i < shared ? mergeDims(dim, indices.dims[i], 'batch sizes') : dim));
    const own = indices.dims.slice(shared);
    return [
      rearranged(dims.toSpliced(axis, 1, ...own), [params, indices], (index, [read, readIndex]) => {
        const at = readIndex([...index.slice(0, shared), ...index.slice(axis, axis + own.length)]);
        return isKnown(at) ? read(index.toSpliced(axis, own.length, at)) : null;
      }),
    ];
  },
  vjp: (b, { inputs: [params, indices, given], attrs }, [dy]) => [
    () => {
      const [axis, shared] = gatherAxes(params, indices, given.int, attrs.batch_dims);
      const sizes = b.sizes.of(params);
      const [batchSizes, rest] = [sizes.slice(0, shared), sizes.toSpliced(axis, 1).slice(shared)];
      const rows = b.expandDims(rowsInBatches(b, widenIndices(b, indices), batchSizes, sizes[axis]), -1);
      const shape = [b.sizes.product([...batchSizes, sizes[axis]]), ...rest].map((size) =>
        b.sizes.scalarLike(size, rows),
      );
      const sums = b.op('ScatterNd', [rows, moveAxes(b, dy, axis, indices.rank - shared, shared), shape]);
      return b.moveAxis(shared === 0 ? sums : b.reshape(sums, [...batchSizes, sizes[axis], ...rest]), shared, axis);
    },
  ],
  batch(b, batch) {
    const { inputs, batched, attrs } = batch;
    const [params, indices, given] = inputs;
    if (batched[2]) return undefined;
    const axis = given.int < 0 ? given.int + params.rank - Number(batched[0]) : given.int;
    const shared = attrs.batch_dims < 0 ? attrs.batch_dims + indices.rank - Number(batched[1]) : attrs.batch_dims;
    if (shared === 0 && !batched[1]) return b.gather(params, indices, axis + 1);
    if (shared === 0 && !batched[0]) return b.moveAxis(b.gather(params, indices, axis), axis, 0);
    return b.op(batch.op, [examplesOf(b, batch, 0), examplesOf(b, batch, 1), axis + 1], { batch_dims: shared + 1 });
  },
});

export const Gather = defineOp({
  name: 'Gather',
  inputs: { params: 'Tparams', indices: 'Tindices' },
  outputs: { output: 'Tparams' },
  attrs: { validate_indices: attr.bool(true), Tparams: attr.type(), Tindices: attr.type(INDICES) },
  expand: (b, [params, indices]) => b.gather(params, indices),
});

export const GatherNd = defineOp({
  name: 'GatherNd',
  inputs: { params: 'Tparams', indices: 'Tindices' },
  outputs: { output: 'Tparams' },
  attrs: { ...gathering, bad_indices_policy: badIndicesPolicy },
  infer([params, indices]) {
    const depth = indexDepth(indices);
    if (params.rank < Math.max(depth, 1)) throw invalid(`params must have rank ${Math.max(depth, 1)} or more`);
    return [{ shape: [...indices.dims.slice(0, -1), ...params.dims.slice(depth)] }];
  },
  expand(b, [params, indices], { bad_indices_policy }) {
    const { rows, positions } = asRows(b, params, indices, indexDepth(indices), bad_indices_policy);
    return b.gather(rows, positions);
  },
  batch(b, batch) {
    const [params, indices] = batch.inputs;
    return b.op(batch.op, [params, batch.batched[0] ? withExampleNumbers(b, batch, 1) : indices], batch.attrs);
  },
});
