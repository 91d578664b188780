import { type AttrSpec, attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { type DType, finiteRange, INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import type { Application, Inferred, OpDefinition } from '../../graph/op.js';
import { MAX_FOLLOWED_ELEMENTS, type Operand } from '../../graph/operand.js';
import { type Dim, elementCount, isKnown, isStatic, normalizeAxis, type Shape } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';

export interface ReductionAttrs {
  readonly keep_dims: boolean;
}

type Signature = Omit<OpDefinition<{ keep_dims: AttrSpec<boolean>; Tidx: AttrSpec<DType> }>, 'name'>;

/** Reduces elements that inference follows, each known, symbolic or unknown. */
type Follow = (elements: readonly Dim[]) => Dim;

/** The signature, the inference and the batching of an op that combines the elements along some axes. */
export function reduction(dtypes: readonly DType[] | 'bool', follow?: Follow): Signature {
  const type = dtypes === 'bool' ? dtypes : 'T';
  return {
    inputs: { input: type, reduction_indices: { type: 'Tidx', constant: true } },
    outputs: { output: type },
    attrs: {
      keep_dims: attr.bool(false),
      ...(dtypes !== 'bool' && { T: attr.type(dtypes) }),
      Tidx: attr.type(INDICES, 'int32'),
    },
    infer: ([x, axes], { keep_dims }) => [inferReduction(x, axes, keep_dims, follow)],
    batch(b, { op, inputs: [x, axes], batched, attrs }) {
      if (batched[1]) return undefined;
      return b.op(op, [x, pastBatchAxis(b, axes, x.rank - 1)], { keep_dims: attrs.keep_dims });
    },
  };
}

/** The axes that are reduced, counted from the front, in order. */
export function reducedAxes(x: Operand, axes: Operand): number[] {
  const sorted = axes.ints.map((axis) => normalizeAxis(axis, x.rank)).sort((a, b) => a - b);
  if (new Set(sorted).size < sorted.length) throw invalid(`axes [${axes.ints}] name one axis twice`);
  return sorted;
}

/** The axes of an example of some rank, as axes of the batch. */
export function pastBatchAxis(b: Builder, axes: Operand, rank: number): Operand | number | number[] {
  const shifted = axes.knownInts?.map((axis) => normalizeAxis(axis, rank) + 1);
  if (!shifted) return b.add(b.floorMod(axes, Math.max(rank, 1)), 1);
  return axes.rank === 0 ? shifted[0] : shifted;
}

/** A reduction's result or cotangent, in a shape that broadcasts against its input. */
export function alignWithInput(b: Builder, y: Operand, { inputs, attrs }: Application<ReductionAttrs>): Operand {
  const [x, axes] = inputs;
  if (attrs.keep_dims || y.shape?.length === 0) return y;
  if (axes.knownInts?.length === 1) return b.expandDims(y, axes.int);
  if (axes.knownInts && x.shape) {
    // Broadcasting restores the leading axes by itself.
    const inner = reducedAxes(x, axes).filter((axis, i) => axis > i);
    const dropped = axes.ints.length - inner.length;
    return inner.reduce((z, axis) => b.expandDims(z, axis - dropped), y);
  }
  const rank = b.op('Rank', [x]);
  const named = b.floorMod(b.reshape(b.cast(axes, 'int32'), [-1, 1]), rank);
  const isReduced = b.reduce('Any', b.equal(named, b.range(0, rank)), [0]);
  return b.reshape(y, b.select(isReduced, 1, b.shapeOf(x)));
}

/** How many elements go into each one of the result. */
export function reducedCount(b: Builder, x: Operand, axes: Operand): Extent {
  if (axes.knownInts && x.shape) return b.sizes.product(reducedAxes(x, axes).map((axis) => b.sizes.at(x, axis)));
  const named = b.floorMod(b.cast(axes, 'int32'), b.op('Rank', [x]));
  return b.reduce('Prod', b.gather(b.shapeOf(x), named));
}

/** `x` as a matrix, with the axes to reduce along each row, and how to undo that. */
export function asRows(
  b: Builder,
  x: Operand,
  axes: readonly number[],
): { rows: Operand; restore(rows: Operand): Operand } {
  const kept = x.dims.map((_, axis) => axis).filter((axis) => !axes.includes(axis));
  const order = [...kept, ...axes];
  const sizes = b.sizes.of(x);
  const sizesOf = (some: readonly number[]): Extent[] => some.map((axis) => sizes[axis]);
  const inverse = order.map((_, axis) => order.indexOf(axis));
  return {
    rows: b.reshape(b.transpose(x, order), [b.sizes.product(sizesOf(kept)), b.sizes.product(sizesOf(axes))]),
    restore: (rows) => b.transpose(b.reshape(rows, sizesOf(order)), inverse),
  };
}

function inferReduction(x: Operand, axes: Operand, keepDims: boolean, follow?: Follow): Inferred {
  if (axes.shape && axes.rank > 1) throw invalid(`the axes must be a scalar or a vector, not of rank ${axes.rank}`);
  if (!axes.knownInts) return { shape: shapeForUnknownAxes(x, axes, keepDims) };
  const reduced = reducedAxes(x, axes);
  const shape = x.dims.flatMap((dim, axis) => (!reduced.includes(axis) ? [dim] : keepDims ? [1] : []));
  return { shape, elements: follow && followElements(x, reduced, follow) };
}

function shapeForUnknownAxes(x: Operand, axes: Operand, keepDims: boolean): Shape {
  if (keepDims) return x.dims.map((dim) => (dim === 1 ? 1 : null));
  const count = x.rank === 0 ? 0 : elementCount(axes.staticShape);
  if (count > x.rank) throw invalid(`rank ${x.rank} does not have ${count} axes`);
  return new Array(x.rank - count).fill(null);
}

function followElements(x: Operand, reduced: readonly number[], follow: Follow): Dim[] | undefined {
  const { elements, shape } = x;
  if (!elements || !isStatic(shape)) return undefined;
  const count = elementCount(shape.filter((_, axis) => !reduced.includes(axis)));
  if (count > MAX_FOLLOWED_ELEMENTS) return undefined;
  const groups: Dim[][] = Array.from({ length: count }, () => []);
  elements.forEach((element, index) => {
    const coordinate = (axis: number): number => Math.floor(index / elementCount(shape.slice(axis + 1))) % shape[axis];
    const group = shape.reduce((at, size, axis) => (reduced.includes(axis) ? at : at * size + coordinate(axis)), 0);
    groups[group].push(element);
  });
  const [lowest, highest] = finiteRange(x.dtype);
  const isExact = (value: number): boolean => Number.isSafeInteger(value) && value >= lowest && value <= highest;
  return groups.map(follow).map((value) => (isKnown(value) && !isExact(value) ? null : value));
}
