import type { Builder } from '../../graph/builder.js';
import { invalid, NotStaticError } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import {
  compatibleShapes,
  type Dim,
  elementCount,
  formatShape,
  isKnown,
  mayEqual,
  mustEqual,
} from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { entriesOf } from './elements.js';

export const LARGEST_SIZE = 2 ** 31 - 1;

/** The sum of sizes. A lone symbol survives terms of 0. */
export function dimSum(dims: readonly Dim[]): Dim {
  const terms = dims.filter((dim) => dim !== 0);
  if (terms.every(isKnown)) return terms.reduce((sum, term) => sum + term, 0);
  return terms.length === 1 ? terms[0] : null;
}

/** Rejects an operand, such as paddings, whose shape cannot be `shape`. */
export function requireShape(name: string, x: Operand, shape: readonly Dim[]): void {
  if (compatibleShapes(x.shape, shape)) return;
  throw invalid(`${name} must have shape ${formatShape(shape)}, not ${formatShape(x.shape)}`);
}

/** The rank of `x`, which a list with a row for each of its axes also tells. */
export function rankFrom(x: Operand, ...lists: readonly Operand[]): number {
  const rank = x.shape?.length ?? lists.map(({ shape }) => shape?.[0]).find(isKnown);
  if (rank === undefined) throw new NotStaticError(`the rank of a ${x.dtype} tensor must be known`);
  return rank;
}

/** The one value of an operand that is a scalar or has a single element, if it is constant. */
export function soleInt(name: string, x: Operand): number | undefined {
  if (x.shape?.every((dim) => mayEqual(dim, 1)) === false) {
    throw invalid(`${name} must hold one number, but has shape ${formatShape(x.shape)}`);
  }
  return x.knownInts?.[0];
}

/** The entries of an integer tensor that must have this shape. Those too large for a size are clamped, not wrapped. */
export function extentsOf(b: Builder, x: Operand, shape: readonly number[]): readonly Extent[] {
  const entries = entriesOf(x, elementCount(shape));
  const clamp = (value: number): number => Math.max(-LARGEST_SIZE, Math.min(value, LARGEST_SIZE));
  if (entries.every(isKnown)) return entries.map(clamp);
  const mayWrap = x.dtype === 'int64' && entries.includes(null);
  const narrow = mayWrap ? b.maximum(b.minimum(x, LARGEST_SIZE), -LARGEST_SIZE) : x;
  const measured = b.sizes.unpack(b.reshape(narrow, shape));
  return entries.map((entry, i) => (isKnown(entry) ? clamp(entry) : measured[i]));
}

/** Splits the entries of an `[n, 2]` matrix into its two columns. */
export function columnsOf<T>(entries: readonly T[]): [T[], T[]] {
  return [entries.filter((_, i) => i % 2 === 0), entries.filter((_, i) => i % 2 === 1)];
}

/** Joins conditions for `check`, emitting nothing for those that are already decided. */
export function allOf(b: Builder, conditions: readonly (boolean | Operand)[]): boolean | Operand {
  if (conditions.includes(false)) return false;
  const open = conditions.filter((condition) => typeof condition !== 'boolean');
  return open.length === 0 || open.reduce((all, condition) => b.and(all, condition));
}

/** A condition for `check`. A symbol is a size, so it is never negative. */
export function notNegative(b: Builder, extent: Extent): boolean | Operand {
  return typeof dimOf(extent) === 'string' || b.sizes.lessEqual(0, extent);
}

/** A condition for `check`: `x` has these sizes. */
export function hasSizes(b: Builder, x: Operand, expected: readonly Extent[]): boolean | Operand {
  if (x.rank !== expected.length) return false;
  const sizes = b.sizes.of(x);
  return allOf(
    b,
    expected.map((size, axis) => mustEqual(x.dims[axis], dimOf(size)) || b.sizes.equal(sizes[axis], size)),
  );
}

/** What inference knows of an extent. */
export function dimOf(extent: Extent): Dim {
  return typeof extent === 'number' ? extent : (extent.elements?.[0] ?? null);
}
