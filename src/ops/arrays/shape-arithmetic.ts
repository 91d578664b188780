import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { Literal } from '../../graph/literal.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, broadcastShapes, formatShape, isKnown, mergeShapes, normalizeAxis } from '../../graph/shape.js';
import { entriesOf } from './elements.js';
import { hasSizes } from './extents.js';

const T = attr.type(INDICES, 'int32');
const twoShapes = { s0: { type: 'T', rank: 1 }, s1: { type: 'T', rank: 1 } };

/** Two shapes with ones in front of the shorter, once it is sure that they broadcast. */
function aligned(b: Builder, shapes: readonly Operand[]): Operand[] {
  const ranks = shapes.map((shape) => b.sizes.at(shape, 0));
  const rank = b.sizes.max(ranks[0], ranks[1]);
  const [x, y] = shapes.map((shape, i) => b.op('PadV2', [shape, [[b.sizes.sub(rank, ranks[i]), 0]], 1]));
  const fits = b.or(b.equal(x, y), b.or(b.equal(x, 1), b.equal(y, 1)));
  return [x, y].map((shape) => b.check(shape, fits, 'the shapes do not broadcast'));
}

export const BroadcastArgs = defineOp({
  name: 'BroadcastArgs',
  inputs: twoShapes,
  outputs: { r0: 'T' },
  attrs: { T },
  infer([x, y]) {
    if (![x, y].every(({ shape }) => isKnown(shape?.[0]))) return [{ shape: [null] }];
    const elements = broadcastShapes(entriesOf(x), entriesOf(y)) ?? [];
    return [{ shape: [elements.length], elements }];
  },
  expand(b, shapes) {
    const [x, y] = aligned(b, shapes);
    return b.select(b.equal(x, 1), y, x);
  },
});

export const BroadcastGradientArgs = defineOp({
  name: 'BroadcastGradientArgs',
  inputs: twoShapes,
  outputs: { r0: 'T', r1: 'T' },
  attrs: { T },
  expand(b, shapes, attrs) {
    const [x, y] = aligned(b, shapes);
    // Equal shapes need no sums, even over axes of size 1.
    const [xRank, yRank] = shapes.map((shape) => b.sizes.at(shape, 0));
    const differ = b.not(b.and(b.reduce('All', b.equal(x, y)), b.sizes.equal(xRank, yRank)));
    return [x, y].map((shape) => {
      const isSummed = b.and(b.equal(shape, 1), differ);
      const known = isSummed.knownInts;
      if (known)
        return Literal.of(
          axesBetween(0, known.length).filter((axis) => known[axis]),
          attrs.T,
        );
      return b.cast(b.squeeze(b.op('Where', [isSummed]), [1]), attrs.T);
    });
  },
});

export const ConcatOffset = defineOp({
  name: 'ConcatOffset',
  inputs: {
    concat_dim: { type: 'int32', rank: 0, constant: true },
    shape: { type: 'shape_type', count: 'N', rank: 1 },
  },
  outputs: { offset: { type: 'shape_type', count: 'N' } },
  attrs: { shape_type: T },
  expand(b, [dim, ...shapes], { shape_type }) {
    const [rank] = shapes[0].staticShape;
    const axis = normalizeAxis(dim.int, rank);
    const isJoined = axesBetween(0, rank).map((each) => each === axis);
    let offset: Operand = Literal.of(new Array<number>(rank).fill(0), shape_type);
    return shapes.map((shape) => {
      const fits = b.or(b.equal(b.reshape(shape, [rank]), shapes[0]), isJoined);
      const start = b.check(offset, fits, `the shapes differ on an axis other than ${axis}`);
      offset = b.add(offset, b.mul(shape, isJoined.map(Number)));
      return start;
    });
  },
});

export const UnravelIndex = defineOp({
  name: 'UnravelIndex',
  inputs: { indices: 'Tidx', dims: { type: 'Tidx', rank: 1 } },
  outputs: { output: 'Tidx' },
  attrs: { Tidx: T },
  expand(b, [indices, dims]) {
    if (indices.rank > 1) throw invalid(`indices must be a scalar or a vector, not ${formatShape(indices.shape)}`);
    const positive = b.check(dims, b.greater(dims, 0), 'dims must be positive');
    const fits = b.and(b.greaterEqual(indices, 0), b.less(indices, b.reduce('Prod', positive)));
    const sizes = indices.rank === 0 ? positive : b.expandDims(positive, 1);
    const strides = b.op('Cumprod', [sizes, 0], { exclusive: true, reverse: true });
    return b.floorMod(b.floorDiv(b.check(indices, fits, 'an index is out of range'), strides), sizes);
  },
});

export const EnsureShape = defineOp({
  name: 'EnsureShape',
  inputs: { input: 'T' },
  outputs: { output: 'T' },
  attrs: { shape: attr.shape(), T: attr.type() },
  infer: ([x], { shape }) => [{ shape: mergeShapes(x.shape, shape), elements: x.elements }],
  expand(b, [x], { shape }) {
    if (!shape) return x;
    const sizes = b.sizes.of(x).map((size, axis) => (isKnown(shape[axis]) ? shape[axis] : size));
    const checked = b.check(x, hasSizes(b, x, sizes), `the tensor must have shape ${formatShape(shape)}`);
    return shape.some((dim, axis) => isKnown(dim) && dim !== x.dims[axis]) ? b.reshape(checked, sizes) : checked;
  },
  vjp: (_b, _, [dy]) => [() => dy],
});
