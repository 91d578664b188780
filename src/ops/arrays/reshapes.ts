import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { type Application, defineOp, type Gradients } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import {
  type Dim,
  dimProduct,
  elementCount,
  formatShape,
  isKnown,
  isStatic,
  mayEqual,
  normalizeAxis,
  type Shape,
  unknownDims,
} from '../../graph/shape.js';
import { entriesOf, rearranged } from './elements.js';
import { onlyFirstIsBatched } from './examples.js';
import { rankFrom, requireShape, soleInt } from './extents.js';

function reshapeBack(b: Builder, { inputs: [x] }: Application<unknown>, [dy]: readonly Operand[]): Gradients {
  return [() => b.reshapeLike(dy, x)];
}

export const Reshape = defineOp({
  name: 'Reshape',
  inputs: { tensor: 'T', shape: 'Tshape' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Tshape: attr.type(INDICES, 'int32') },
  infer([x, shape]) {
    // Old graphs give a lone size as a scalar.
    if (shape.rank > 1) throw invalid(`shape must be a vector, not ${formatShape(shape.shape)}`);
    return [{ shape: resolveShape(x.shape, entriesOf(shape)), elements: x.elements }];
  },
  vjp: reshapeBack,
  batch(b, batch) {
    const [x, shape] = batch.inputs;
    return onlyFirstIsBatched(batch) ? b.reshape(x, [batch.size, ...b.sizes.unpack(shape)]) : undefined;
  },
});

/** The requested shape, with the size that a -1 stands for. */
function resolveShape(from: Shape, to: readonly Dim[]): Shape {
  const misfit = (): Error =>
    invalid(`${formatShape(from)} cannot be reshaped to ${formatShape(to)}`, {
      hint: 'the shape is one array, whose sizes must multiply to the same count; -1 stands for what is left',
    });
  const open = to.indexOf(-1);
  if (open !== to.lastIndexOf(-1)) throw invalid(`only one size in ${formatShape(to)} may be -1`);
  if (open < 0) {
    const isLoneUnknown = to.filter((dim) => !isKnown(dim) || dim === 0).length === 1 && to.includes(null);
    if (isLoneUnknown && isStatic(from)) return resolveShape(from, to.with(to.indexOf(null), -1));
    if (from && isStatic(to) && !mayEqual(dimProduct(from), elementCount(to))) throw misfit();
    return to;
  }
  if (!from) return to.with(open, null);
  // As in TensorFlow, a size of 0 on both sides is left out of the count, which lets equal symbols cancel.
  const given = to.toSpliced(open, 1);
  const spare = given.includes(0) ? from.filter((dim) => dim !== 0) : [...from];
  let divisor = 1;
  for (const dim of given) {
    if (isKnown(dim)) divisor *= dim || 1;
    else if (dim !== null && spare.includes(dim)) spare.splice(spare.indexOf(dim), 1);
    else return to.with(open, null);
  }
  const count = elementCount(spare.filter(isKnown));
  const unknown = spare.filter((dim) => !isKnown(dim));
  if (unknown.length > 0) {
    const isSure = count === divisor && unknown.length === 1 && !given.includes(0);
    return to.with(open, isSure ? unknown[0] : null);
  }
  if (count === 0 && !isStatic(given)) return to.with(open, null);
  if (given.includes(0) ? dimProduct(from) !== 0 && isStatic(from) : count % divisor !== 0) throw misfit();
  return to.with(open, Math.floor(count / divisor));
}

export const ExpandDims = defineOp({
  name: 'ExpandDims',
  inputs: { input: 'T', dim: { type: 'Tdim', constant: true } },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Tdim: attr.type(INDICES, 'int32') },
  infer([{ dims, elements }, dim]) {
    const axis = soleInt('dim', dim);
    if (axis === undefined) return [{ shape: unknownDims(dims.length + 1) }];
    return [{ shape: dims.toSpliced(normalizeAxis(axis, dims.length + 1), 0, 1), elements }];
  },
  expand: (b, [x, dim]) => b.reshape(x, b.sizes.of(x).toSpliced(normalizeAxis(dim.int, x.rank + 1), 0, 1)),
  vjp: reshapeBack,
});

export const Squeeze = defineOp({
  name: 'Squeeze',
  inputs: { input: 'T' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), squeeze_dims: attr.ints([]) },
  infer: ([x], { squeeze_dims }) => [{ shape: x.dims.filter(isKept(x, squeeze_dims)), elements: x.elements }],
  expand: (b, [x], { squeeze_dims }) => b.reshape(x, b.sizes.of(x).filter(isKept(x, squeeze_dims))),
  vjp: reshapeBack,
});

/** A filter that drops the given axes, or without any, all those of size 1. */
function isKept(x: Operand, squeezed: readonly number[]): (size: unknown, axis: number) => boolean {
  if (squeezed.length === 0) return (_, axis) => x.staticShape[axis] !== 1;
  const axes = squeezed.map((axis) => normalizeAxis(axis, x.rank));
  const wide = axes.find((axis) => !mayEqual(x.dims[axis], 1));
  if (wide !== undefined) throw invalid(`axis ${wide} has size ${x.dims[wide]}, so it cannot be squeezed`);
  return (_, axis) => !axes.includes(axis);
}

export const Transpose = defineOp({
  name: 'Transpose',
  inputs: { x: 'T', perm: { type: 'Tperm', rank: 1, constant: true } },
  outputs: { y: 'T' },
  attrs: { T: attr.type(), Tperm: attr.type(INDICES, 'int32') },
  infer([x, perm]) {
    const rank = rankFrom(x, perm);
    requireShape('perm', perm, [rank]);
    if (!perm.knownInts) return [{ shape: unknownDims(rank) }];
    const axes = permutationOf(perm);
    const shape = axes.map((axis) => x.shape?.[axis] ?? null);
    return [rearranged(shape, [x], (index, [read]) => read(inverse(axes).map((axis) => index[axis])))];
  },
  vjp: (b, { inputs: [, perm] }, [dy]) => [() => b.transpose(dy, inverse(permutationOf(perm)))],
  batch(b, batch) {
    const [x, perm] = batch.inputs;
    return onlyFirstIsBatched(batch) ? b.transpose(x, [0, ...permutationOf(perm).map((axis) => axis + 1)]) : undefined;
  },
});

function permutationOf({ ints }: Operand): number[] {
  const axes = ints.map((axis) => normalizeAxis(axis, ints.length));
  if (new Set(axes).size < axes.length) throw invalid(`[${ints}] is not a permutation: it repeats an axis`);
  return axes;
}

function inverse(permutation: readonly number[]): number[] {
  return permutation.map((_, axis) => permutation.indexOf(axis));
}

export const ReverseV2 = defineOp({
  name: 'ReverseV2',
  inputs: { tensor: 'T', axis: { type: 'Tidx', rank: 1, constant: true } },
  outputs: { output: 'T' },
  attrs: { Tidx: attr.type(INDICES, 'int32'), T: attr.type() },
  infer([x, axis]) {
    if (!axis.knownInts) return [{ shape: x.shape }];
    const axes = axis.ints.map((each) => normalizeAxis(each, x.rank));
    if (new Set(axes).size < axes.length) throw invalid(`[${axis.ints}] names an axis twice`);
    const mirror = (at: number, i: number): number => (axes.includes(i) ? x.staticShape[i] - 1 - at : at);
    return [rearranged(x.shape, [x], (index, [read]) => read(index.map(mirror)))];
  },
  vjp: (b, { inputs: [, axis] }, [dy]) => [() => b.op('ReverseV2', [dy, axis])],
  batch(b, batch) {
    const [x, axis] = batch.inputs;
    if (!onlyFirstIsBatched(batch)) return undefined;
    return b.op('ReverseV2', [x, axis.ints.map((each) => normalizeAxis(each, x.rank - 1) + 1)]);
  },
});
