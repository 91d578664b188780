import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { type BatchedApplication, defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { type Dim, isKnown, isStatic, unknownDims } from '../../graph/shape.js';
import { entriesOf, rearranged } from './elements.js';
import { examplesOf, onlyFirstIsBatched } from './examples.js';
import { extentsOf, rankFrom, requireShape } from './extents.js';
import { gridOf, OUTSIDE, sliceWindow, windowDepth, windowIndices } from './windows.js';

const perAxis = { type: 'Index', rank: 1 };

export const Slice = defineOp({
  name: 'Slice',
  inputs: { input: 'T', begin: perAxis, size: perAxis },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Index: attr.type(INDICES) },
  infer([x, begin, size]) {
    const rank = rankFrom(x, begin, size);
    requireShape('begin', begin, [rank]);
    requireShape('size', size, [rank]);
    const [starts, lengths] = [entriesOf(begin, rank), entriesOf(size, rank)];
    const shape = (x.shape ?? unknownDims(rank)).map((dim, axis) => {
      const [start, length] = [starts[axis], lengths[axis]];
      checkInside(axis, dim, start, length === -1 ? 0 : length);
      if (length !== -1) return length;
      return start === 0 ? dim : isKnown(dim) && isKnown(start) ? dim - start : null;
    });
    if (!isStatic(starts)) return [{ shape }];
    return [rearranged(shape, [x], (index, [read]) => read(index.map((at, axis) => starts[axis] + at)))];
  },
  vjp: (b, { inputs: [x, begin, size] }, [dy]) => [
    () => {
      if (!begin.knownInts) return b.op('UpdateSlice', [b.zerosLike(x), dy, begin]);
      const { starts, lengths } = sliceWindow(b, x, begin, size);
      const paddings = b.sizes.of(x).map((whole, axis) => {
        const after = size.elements?.[axis] === -1 ? 0 : b.sizes.sub(whole, b.sizes.add(starts[axis], lengths[axis]));
        return [starts[axis], after];
      });
      return paddings.flat().every((amount) => amount === 0) ? dy : b.reshapeLike(b.op('Pad', [dy, paddings]), x);
    },
  ],
  batch(b, batch) {
    const [x, begin, size] = batch.inputs;
    if (!onlyFirstIsBatched(batch)) return batch.batched[2] ? undefined : sliceAtEachStart(b, batch);
    const [starts, lengths] = [begin, size].map((list) => extentsOf(b, list, [x.rank - 1]));
    return b.slice(x, [0, ...starts], [-1, ...lengths]);
  },
});

function checkInside(axis: number, dim: Dim, start: Dim, length: Dim): void {
  const [first, count] = [start, length].map((value) => (isKnown(value) ? value : 0));
  if (first >= 0 && count >= 0 && !(isKnown(dim) && first + count > dim)) return;
  throw invalid(`${length ?? '?'} elements from ${start ?? '?'} do not lie inside axis ${axis}, of size ${dim ?? '?'}`);
}

/** Gathers a window for each example, without repeating an input that they share. */
function sliceAtEachStart(b: Builder, batch: BatchedApplication<unknown>): Operand {
  const [x, begin, size] = batch.inputs;
  const skipped = Number(batch.batched[0]);
  const sizes = b.sizes.of(x).slice(skipped);
  if (sizes.length === 0) return examplesOf(b, batch, 0);
  const lengths = extentsOf(b, size, [sizes.length]).map((length, axis) => {
    if (typeof length === 'number' && length !== -1) return length;
    // The results must have one shape, so where a size is -1 any example's start will do.
    const start = b.cast(b.reduce('Min', b.gather(begin, axis, 1)), 'int32');
    const rest = b.sizes.sub(sizes[axis], b.sizes.min(start, sizes[axis]));
    return length === -1 ? rest : b.select(b.equal(length, -1), rest, length);
  });
  const room = sizes.map((whole, axis) => b.sizes.scalarLike(b.sizes.sub(whole, lengths[axis]), begin));
  const checked = b.check(begin, b.and(b.greaterEqual(begin, 0), b.lessEqual(begin, room)), OUTSIDE);
  const depth = windowDepth(x.dims.slice(skipped), lengths);
  let corners = b.cast(b.sliceAxis(checked, 1, 0, depth), 'int32');
  if (skipped) corners = b.concat([b.expandDims(b.range(0, batch.size), 1), corners], 1);
  const indexed = lengths.slice(0, depth);
  const offsets = gridOf(b, skipped ? [1, ...indexed] : indexed);
  const spread = b.reshape(corners, [batch.size, ...indexed.map(() => 1), skipped + depth]);
  return b.op('GatherNd', [x, b.add(spread, offsets)]);
}

/** `x` with the window that starts at `begin` replaced by `update`. Its shape never depends on where that is. */
export const UpdateSlice = defineOp({
  name: 'UpdateSlice',
  inputs: { x: 'T', update: 'T', begin: perAxis },
  outputs: { y: 'T' },
  attrs: { T: attr.type(), Index: attr.type(INDICES) },
  internal: true,
  infer([x, update, begin]) {
    requireShape('begin', begin, [x.rank]);
    requireShape('update', update, unknownDims(x.rank));
    entriesOf(begin, x.rank).forEach((start, axis) => {
      checkInside(axis, x.dims[axis], start, update.shape?.[axis] ?? null);
    });
    return [{ shape: x.shape }];
  },
  expand(b, [x, update, begin]) {
    if (x.rank === 0) return update;
    return b.op('TensorScatterUpdate', [x, windowIndices(b, x, update, begin), update]);
  },
  vjp: (b, { inputs: [, update, begin] }, [dy]) => [
    () => b.op('UpdateSlice', [dy, b.zerosLike(update), begin]),
    () => b.slice(dy, begin, b.cast(b.shapeOf(update), begin.dtype)),
  ],
  batch(b, batch) {
    if (batch.batched[2]) return undefined;
    const [x, update] = [examplesOf(b, batch, 0), examplesOf(b, batch, 1)];
    return b.op(batch.op, [x, update, [0, ...extentsOf(b, batch.inputs[2], [x.rank - 1])]]);
  },
});
