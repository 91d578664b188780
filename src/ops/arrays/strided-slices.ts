import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp, type Inferred } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { type Dim, isKnown, mustEqual } from '../../graph/shape.js';
import { entriesOf, rearranged } from './elements.js';
import { hasSizes } from './extents.js';
import { isWhole, knownSubscripts, type Masks, masks, resolve, type Subscript, subscriptsOf } from './strides.js';
import { gridOf } from './windows.js';

const list = { type: 'Index', rank: 1 };
const bounds = { begin: list, end: list, strides: { ...list, constant: true } };
const attrs = { T: attr.type(), Index: attr.type(INDICES), ...masks };

export const StridedSlice = defineOp({
  name: 'StridedSlice',
  inputs: { input: 'T', ...bounds },
  outputs: { output: 'T' },
  attrs: { ...attrs, Index: attr.type(['int16', ...INDICES]) },
  infer: ([x, ...lists], given, b) => [inferSlice(b, x, lists, given)],
  expand(b, [x, ...lists], given) {
    const { axes, sources } = subscriptsOf(b, x.rank, lists, given);
    const sizes = b.sizes.of(x);
    const taken = axes.map((subscript, axis) => resolve(b, subscript, sizes[axis]));
    // Single steps forwards are one Slice, and only the others need a gather.
    const isCut = axes.map((subscript) => subscript.stride === 1 && !isWhole(subscript));
    const starts = taken.map(({ first }, axis) => (isCut[axis] ? first : 0));
    const lengths = taken.map(({ count }, axis) => (isCut[axis] ? count : -1));
    const stepped = axes.reduce(
      (y: Operand, subscript, axis) => {
        if (subscript.stride === 1) return y;
        if (isWhole(subscript)) return b.op('ReverseV2', [y, [axis]]);
        const { first, count } = taken[axis];
        return b.gather(y, b.add(b.mul(b.range(0, count), subscript.stride), first), axis);
      },
      isCut.includes(true) ? b.slice(x, starts, lengths) : x,
    );
    if (sources.length === x.rank && sources.every((source, axis) => source === axis)) return stepped;
    return b.reshape(
      stepped,
      sources.map((source) => (source === null ? 1 : taken[source].count)),
    );
  },
});

function inferSlice(b: Builder, x: Operand, lists: readonly Operand[], given: Masks): Inferred {
  const { axes, sources } = knownSubscripts(x.rank, lists, given);
  const taken = axes.map((subscript, axis) => inferAxis(b, subscript, x.dims[axis], axis));
  const shape = sources.map((source) => (source === null ? 1 : taken[source].count));
  return rearranged(shape, [x], (index, [read]) => {
    const source = taken.map(({ first }, axis) =>
      isKnown(first) ? first + (index[sources.indexOf(axis)] ?? 0) * Number(axes[axis].stride) : -1,
    );
    return read(source);
  });
}

function inferAxis(b: Builder, subscript: Subscript<Dim, Dim>, dim: Dim, axis: number): { first: Dim; count: Dim } {
  const { begin, end, stride, isIndex } = subscript;
  if (isKnown(dim) && [begin, end, stride].every((value) => value === undefined || isKnown(value))) {
    const taken = resolve(b, subscript as Subscript<number>, dim) as { first: number; count: number };
    if (!isIndex || (taken.first >= 0 && taken.first < dim)) return taken;
    throw invalid(`index ${begin} is out of range for axis ${axis}, of size ${dim}`);
  }
  const reachesEnd = stride === 1 && end !== undefined && mustEqual(end, dim);
  const isAll = dim === 0 || isWhole(reachesEnd ? { ...subscript, end: undefined } : subscript);
  return { first: null, count: isAll ? dim : null };
}

export const TensorStridedSliceUpdate = defineOp({
  name: 'TensorStridedSliceUpdate',
  inputs: { input: 'T', ...bounds, value: 'T' },
  outputs: { output: 'T' },
  attrs,
  infer([x, begin, end, strides], given, b) {
    if (x.shape && strides.knownInts) inferSlice(b, x, [begin, end, strides], given);
    return [{ shape: x.shape }];
  },
  expand(b, [x, begin, end, strides, value], given) {
    const { axes, sources } = subscriptsOf(b, x.rank, [begin, end, strides], given);
    const sizes = b.sizes.of(x);
    const taken = axes.map((subscript, axis) => resolve(b, subscript, sizes[axis]));
    const [firsts, counts] = [taken.map(({ first }) => first), taken.map(({ count }) => count)];
    const sliced = sources.map((source) => (source === null ? 1 : counts[source]));
    const update = b.reshape(b.broadcastTo(value, sliced), counts);
    if (axes.every(({ stride }) => stride === 1)) return b.op('UpdateSlice', [x, update, firsts]);
    const depth = 1 + axes.findLastIndex((subscript) => subscript.stride !== 1 || !isWhole(subscript));
    const steps = axes.slice(0, depth).map(({ stride }) => stride);
    const indices = b.add(b.mul(gridOf(b, counts.slice(0, depth)), steps), firsts.slice(0, depth));
    return b.op('TensorScatterUpdate', [x, indices, update]);
  },
});

export const StridedSliceGrad = defineOp({
  name: 'StridedSliceGrad',
  inputs: { shape: list, ...bounds, dy: 'T' },
  outputs: { output: 'T' },
  attrs,
  infer: ([shape]) => [{ shape: entriesOf(shape) }],
  expand(b, [shape, begin, end, strides, dy], given) {
    const zeros = b.fill(shape, 0, dy.dtype);
    // The update would broadcast a gradient of the wrong shape.
    const sliced = b.sizes.of(b.op(StridedSlice, [zeros, begin, end, strides], given));
    const checked = b.check(dy, hasSizes(b, dy, sliced), 'dy must have the shape of the slice');
    return b.op(TensorStridedSliceUpdate, [zeros, begin, end, strides, checked], given);
  },
});
