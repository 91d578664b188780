import { attr } from '../../graph/attrs.js';
import { FLOATS, INDICES, isInteger, NUMBERS, SIGNED_INTEGERS } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { Literal } from '../../graph/literal.js';
import { defineOp, noGradient } from '../../graph/op.js';
import { MAX_FOLLOWED_ELEMENTS, type Operand } from '../../graph/operand.js';
import { type Dim, isKnown, normalizeAxis } from '../../graph/shape.js';
import { entriesOf, rearranged } from './elements.js';
import { extentsOf, soleInt } from './extents.js';

export const Fill = defineOp({
  name: 'Fill',
  inputs: { dims: 'index_type', value: 'T' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), index_type: attr.type(INDICES, 'int32') },
  infer([dims, value]) {
    // Old graphs give a lone size as a scalar, and the value as a vector of one.
    if (dims.rank > 1) throw invalid(`dims must be a vector, not of rank ${dims.rank}`);
    soleInt('value', value);
    return [rearranged(entriesOf(dims), [value], () => value.elements?.[0] ?? null)];
  },
  expand: (b, [dims, value]) => b.op('BroadcastTo', [b.reshape(value, []), dims.rank ? dims : b.reshape(dims, [1])]),
});

export const ZerosLike = defineOp({
  name: 'ZerosLike',
  inputs: { x: 'T' },
  outputs: { y: 'T' },
  attrs: { T: attr.type() },
  infer: ([x], { T }) => [isInteger(T) ? rearranged(x.shape, [Literal.scalar(0, T)], () => 0) : { shape: x.shape }],
  expand: (b, [x]) => b.fill(b.shapeOf(x), 0, x.dtype),
  vjp: noGradient,
});

export const OnesLike = defineOp({
  name: 'OnesLike',
  inputs: { x: 'T' },
  outputs: { y: 'T' },
  attrs: { T: attr.type([...NUMBERS, 'bool']) },
  expand: (b, [x]) => b.fill(b.shapeOf(x), 1, x.dtype),
  vjp: noGradient,
});

const bound = { type: 'Tidx', rank: 0 };

export const Range = defineOp({
  name: 'Range',
  inputs: { start: bound, limit: bound, delta: bound },
  outputs: { output: 'Tidx' },
  attrs: { Tidx: attr.type([...FLOATS, ...SIGNED_INTEGERS, 'uint16', 'uint32'], 'int32') },
  infer(bounds, { Tidx }) {
    const [start, limit, delta] = bounds.map(valueOfBound);
    if (delta === 0) throw invalid('delta must not be 0');
    if (start === 0 && delta === 1 && typeof limit === 'string') return [{ shape: [limit] }];
    if (!isKnown(start) || !isKnown(limit) || !isKnown(delta)) return [{ shape: [null] }];
    if (delta > 0 ? start > limit : start < limit)
      throw invalid(`steps of ${delta} lead from ${start} away from ${limit}`);
    // The count is worked out in the dtype's own precision.
    const round = (value: number): number => (isInteger(Tidx) ? value : Literal.scalar(value, Tidx).toNumbers()[0]);
    const length = Math.ceil(Math.abs(round(round(limit - start) / delta)));
    const isFollowed = isInteger(Tidx) && length <= MAX_FOLLOWED_ELEMENTS;
    return [
      { shape: [length], elements: isFollowed ? Array.from({ length }, (_, i) => start + i * delta) : undefined },
    ];
  },
  vjp: noGradient,
});

function valueOfBound({ dtype, elements, literal }: Operand): Dim {
  return (isInteger(dtype) ? elements : literal?.toNumbers())?.[0] ?? null;
}

export const OneHot = defineOp({
  name: 'OneHot',
  inputs: {
    indices: 'TI',
    depth: { type: 'int32', rank: 0 },
    on_value: { type: 'T', rank: 0 },
    off_value: { type: 'T', rank: 0 },
  },
  outputs: { output: 'T' },
  attrs: { axis: attr.int(-1), T: attr.type(), TI: attr.type(['uint8', 'int8', ...INDICES], 'int64') },
  infer([{ dims }, depth], { axis }) {
    if (axis < -1) throw invalid(`axis must be -1 or more, not ${axis}`);
    return [{ shape: dims.toSpliced(normalizeAxis(axis, dims.length + 1), 0, entriesOf(depth, 1)[0]) }];
  },
  expand(b, [indices, depth, on, off], attrs) {
    const axis = normalizeAxis(attrs.axis, indices.rank + 1);
    const wide = indices.dtype === 'int64' ? indices : b.cast(indices, 'int32');
    const classes = b.reshape(b.range(0, depth), [depth, ...wide.dims.slice(axis).map(() => 1)]);
    return b.select(b.equal(b.expandDims(wide, axis), b.cast(classes, wide.dtype)), on, off);
  },
});

export const LinSpace = defineOp({
  name: 'LinSpace',
  inputs: { start: { type: 'T', rank: 0 }, stop: { type: 'T', rank: 0 }, num: { type: 'Tidx', rank: 0 } },
  outputs: { output: 'T' },
  attrs: { T: attr.type(FLOATS), Tidx: attr.type(INDICES, 'int32') },
  expand(b, [start, stop, num]) {
    const [count] = extentsOf(b, num, []);
    const steps = b.check(b.range(0, count), b.sizes.lessEqual(1, count), 'num must be positive');
    const last = b.sizes.max(b.sizes.sub(count, 1), 1);
    const step = b.div(b.sub(stop, start), b.sizes.scalarLike(last, start));
    // The ends are exact, whatever the rounding between them.
    const between = b.select(b.equal(steps, last), stop, b.add(start, b.mul(step, b.cast(steps, start.dtype))));
    return b.select(b.equal(steps, 0), start, between);
  },
});

/** Memory that TensorFlow would leave as it found it is zeroed. */
export const Empty = defineOp({
  name: 'Empty',
  inputs: { shape: { type: 'int32', rank: 1 } },
  outputs: { output: 'dtype' },
  attrs: { dtype: attr.type(), init: attr.bool(false) },
  expand: (b, [shape], { dtype }) => b.fill(shape, 0, dtype),
});
