import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { dimProduct, formatShape, isKnown, mayEqual, mustEqual, unknownDims } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { entriesOf, rearranged } from './elements.js';
import { onlyFirstIsBatched } from './examples.js';
import { extentsOf, rankFrom, requireShape } from './extents.js';

export const BroadcastTo = defineOp({
  name: 'BroadcastTo',
  inputs: { input: 'T', shape: { type: 'Tidx', rank: 1 } },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Tidx: attr.type(INDICES, 'int32') },
  infer([x, shape]) {
    const target = entriesOf(shape);
    const dims = x.shape ?? [];
    const added = target.length - dims.length;
    if (added < 0 || dims.some((dim, axis) => dim !== 1 && !mayEqual(dim, target[added + axis]))) {
      throw invalid(`${formatShape(dims)} does not broadcast to ${formatShape(target)}`);
    }
    const result = target.map((size, axis) => {
      const own = dims[axis - added];
      return isKnown(own) && own !== 1 ? own : size;
    });
    return [rearranged(result, [x], (index, [read]) => read(dims.map((dim, i) => (dim === 1 ? 0 : index[added + i]))))];
  },
  vjp: (b, { inputs: [x], outputs: [y] }, [dy]) => [() => sumCopies(b, dy, x, y)],
  batch(b, batch) {
    if (!onlyFirstIsBatched(batch)) return undefined;
    const [x, shape] = batch.inputs;
    const target = [batch.size, ...b.sizes.unpack(shape)];
    const ones = new Array<number>(target.length - x.rank).fill(1);
    return b.broadcastTo(ones.length > 0 ? b.reshape(x, b.sizes.of(x).toSpliced(1, 0, ...ones)) : x, target);
  },
});

/** Adds up the gradients of all the copies that broadcasting `x` to `y` made. */
function sumCopies(b: Builder, dy: Operand, x: Operand, y: Operand): Operand {
  if (x.rank === 0) return b.sum(dy);
  const added = y.rank - x.rank;
  const own = y.dims.map((_, axis) => (axis < added ? 1 : x.dims[axis - added]));
  const isUnsure = (axis: number): boolean => !isKnown(own[axis]) && !mustEqual(own[axis], y.dims[axis]);
  const copied = own.flatMap((dim, axis) => (dim === 1 && (axis < added || y.dims[axis] !== 1) ? [axis] : []));
  if (!own.some((_, axis) => isUnsure(axis))) return b.reshapeLike(b.sum(dy, copied), x);
  // A size that may turn out to be 1 is split in two: its copies, then itself.
  const [from, to] = [b.sizes.of(x), b.sizes.of(y)];
  const split: Extent[] = [];
  const summed: number[] = [];
  to.forEach((size, axis) => {
    if (isUnsure(axis) || copied.includes(axis)) summed.push(split.length);
    if (isUnsure(axis)) split.push(b.sizes.floorDiv(size, b.sizes.max(from[axis - added], 1)), from[axis - added]);
    else split.push(size);
  });
  return b.reshapeLike(b.sum(b.reshape(dy, split), summed), x);
}

export const Tile = defineOp({
  name: 'Tile',
  inputs: { input: 'T', multiples: { type: 'Tmultiples', rank: 1 } },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Tmultiples: attr.type(INDICES, 'int32') },
  infer([x, multiples]) {
    const rank = rankFrom(x, multiples);
    requireShape('multiples', multiples, [rank]);
    const times = entriesOf(multiples, rank);
    if (times.some((count) => isKnown(count) && count < 0)) throw invalid('multiples must not be negative');
    const shape = (x.shape ?? unknownDims(rank)).map((dim, axis) => dimProduct([dim, times[axis]]));
    return [rearranged(shape, [x], (index, [read]) => read(index.map((at, axis) => at % x.staticShape[axis])))];
  },
  expand(b, [x, multiples]) {
    const sizes = b.sizes.of(x);
    const times = extentsOf(b, multiples, [x.rank]);
    const interleave = (copies: (axis: number) => Extent): Extent[] =>
      sizes.flatMap((size, axis) => (times[axis] === 1 ? [size] : [copies(axis), size]));
    const spaced = b.reshape(
      x,
      interleave(() => 1),
    );
    const copied = b.broadcastTo(
      spaced,
      interleave((axis) => times[axis]),
    );
    return b.reshape(
      copied,
      sizes.map((size, axis) => b.sizes.mul(size, times[axis])),
    );
  },
  batch(b, batch) {
    const [x, multiples] = batch.inputs;
    return onlyFirstIsBatched(batch) ? b.op('Tile', [x, [1, ...extentsOf(b, multiples, [x.rank - 1])]]) : undefined;
  },
});
