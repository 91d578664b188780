import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import { type Dim, mustEqual } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { allOf, dimOf, extentsOf, notNegative } from './extents.js';

export const OUTSIDE = 'the slice reaches outside the tensor';

/** A box inside a tensor. */
export interface Window {
  readonly starts: readonly Extent[];
  readonly lengths: readonly Extent[];
}

/** The window that the operands of a `Slice` describe, where a size of -1 takes all that is left. */
export function sliceWindow(b: Builder, x: Operand, begin: Operand, size: Operand): Window {
  const starts = extentsOf(b, begin, [x.rank]);
  const sizes = b.sizes.of(x);
  const lengths = extentsOf(b, size, [x.rank]).map((length, axis) => {
    if (length !== -1 && (typeof length === 'number' || typeof dimOf(length) === 'string')) return length;
    const rest = b.sizes.sub(sizes[axis], starts[axis]);
    return length === -1 ? rest : b.select(b.equal(length, -1), rest, length);
  });
  return { starts, lengths };
}

/** A condition for `check`: the window lies inside `x`. */
export function liesInside(b: Builder, x: Operand, { starts, lengths }: Window): boolean | Operand {
  const sizes = b.sizes.of(x);
  const conditions = starts.flatMap((start, axis) => {
    const length = lengths[axis];
    if (start === 0 && mustEqual(dimOf(length), x.dims[axis])) return [];
    // Adding the start to the length could overflow.
    return [notNegative(b, start), notNegative(b, length), b.sizes.lessEqual(start, b.sizes.sub(sizes[axis], length))];
  });
  return allOf(b, conditions);
}

/** How many leading axes of `x` must be indexed to reach a window of these lengths: the others are taken whole. */
export function windowDepth(dims: readonly Dim[], lengths: readonly Extent[]): number {
  return 1 + lengths.findLastIndex((length, axis) => axis === 0 || !mustEqual(dimOf(length), dims[axis]));
}

/** The index of each element of a tensor of these sizes, along a new last axis. */
export function gridOf(b: Builder, sizes: readonly Extent[]): Operand {
  const coordinates = sizes.map((size, axis) => {
    const along = b.reshape(b.range(0, size), [size, ...sizes.slice(axis + 1).map(() => 1)]);
    return b.broadcastTo(along, sizes);
  });
  return b.stack(coordinates, -1);
}

/** The indices, all different, at which a scatter must write `update` to put its corner at `begin`. */
export function windowIndices(b: Builder, x: Operand, update: Operand, begin: Operand): Operand {
  const window = { starts: extentsOf(b, begin, [x.rank]), lengths: b.sizes.of(update) };
  const depth = windowDepth(x.dims, window.lengths);
  const indices = b.add(gridOf(b, window.lengths.slice(0, depth)), window.starts.slice(0, depth));
  return b.check(indices, liesInside(b, x, window), OUTSIDE);
}
