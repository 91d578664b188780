import type { DType } from './dtype.js';
import { invalid } from './errors.js';

/** A size: a number, a symbol (equal symbols are equal sizes), or `null` when it is unknown. */
export type Dim = number | string | null;

/** `null` when even the rank is unknown. */
export type Shape = readonly Dim[] | null;

export interface TensorType {
  readonly dtype: DType;
  readonly shape: Shape;
}

const MAX_RANK = 254;

export const isKnown = (dim: Dim | undefined): dim is number => typeof dim === 'number';
export const isStatic = (shape: Shape | undefined): shape is readonly number[] => !!shape && shape.every(isKnown);
export const unknownDims = (rank: number): Dim[] => new Array(rank).fill(null);

/** The integers from `start` up to `end`, which is left out. */
export function axesBetween(start: number, end: number): number[] {
  const integers: number[] = [];
  for (let integer = start; integer < end; integer++) integers.push(integer);
  return integers;
}

export function formatShape(shape: Shape): string {
  return shape ? `[${shape.map((dim) => dim ?? '?').join(',')}]` : '[*]';
}

export function formatType({ dtype, shape }: TensorType): string {
  return dtype + formatShape(shape);
}

export function checkShape<S extends Shape>(shape: S): S {
  if (shape === null) return shape;
  if (!Array.isArray(shape)) throw invalid(`a shape is an array of sizes, not ${String(shape)}`);
  if (shape.length > MAX_RANK) throw invalid(`rank ${shape.length} is above the limit of ${MAX_RANK}`);
  let count = 1;
  for (const dim of shape) {
    if (dim === null || (typeof dim === 'string' && dim !== '')) continue;
    if (!Number.isInteger(dim) || dim < 0) throw invalid(`${String(dim)} in ${formatShape(shape)} is not a size`);
    count *= dim;
  }
  if (count >= 2 ** 63) throw invalid(`${formatShape(shape)} has more than 2^63 - 1 elements`);
  return shape;
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((count, size) => count * size, 1);
}

/** The product of sizes. A lone symbol survives factors of 1. */
export function dimProduct(dims: readonly Dim[]): Dim {
  if (isStatic(dims)) return elementCount(dims);
  if (dims.includes(0)) return 0;
  const factors = dims.filter((dim) => dim !== 1);
  return factors.length === 1 ? factors[0] : null;
}

export const mayEqual = (a: Dim, b: Dim): boolean => a === b || !isKnown(a) || !isKnown(b);
export const mustEqual = (a: Dim, b: Dim): boolean => a === b && a !== null;

export function compatibleShapes(a: Shape, b: Shape): boolean {
  return !a || !b || (a.length === b.length && a.every((dim, axis) => mayEqual(dim, b[axis])));
}

/** Whether two shapes say the same. Two unknown sizes do, though they may turn out to differ. */
export function sameShape(a: Shape, b: Shape): boolean {
  return a === b || (!!a && !!b && a.length === b.length && a.every((dim, axis) => dim === b[axis]));
}

/** Whether two shapes are sure to be equal when the graph runs. */
export function provablyEqual(a: Shape, b: Shape): boolean {
  return !!a && !a.includes(null) && sameShape(a, b);
}

/** All that is known of a size that is both `a` and `b`. `what` names the two in the error. */
export function mergeDims(a: Dim, b: Dim, what = 'sizes'): Dim {
  if (!mayEqual(a, b)) throw invalid(`${what} ${a} and ${b} differ`);
  return isKnown(b) ? b : (a ?? b);
}

/** All that is known of a shape that is both `a` and `b`. */
export function mergeShapes(a: Shape, b: Shape): Shape {
  if (!compatibleShapes(a, b)) throw invalid(`shapes ${formatShape(a)} and ${formatShape(b)} differ`);
  return a && b ? a.map((dim, axis) => mergeDims(dim, b[axis])) : (a ?? b);
}

/** All that is known of a shape that is either `a` or `b`. */
export function joinShapes(a: Shape, b: Shape): Shape {
  return a && b && a.length === b.length ? a.map((dim, axis) => (dim === b[axis] ? dim : null)) : null;
}

export function broadcastShapes(a: Shape, b: Shape): Shape {
  if (!a || !b) return null;
  if (b.length === 0 || sameShape(a, b)) return a;
  return axesBetween(-Math.max(a.length, b.length), 0).map((axis) => {
    const [left, right] = [a, b].map((shape) => (-axis > shape.length ? 1 : shape[shape.length + axis]));
    if (left === right || right === 1) return left;
    if (left === 1) return right;
    if (!mayEqual(left, right)) {
      throw invalid(`shapes ${formatShape(a)} and ${formatShape(b)} do not broadcast`, {
        hint: 'shapes line up at their last axes, where sizes must be equal or 1; expandDims() adds an axis of 1',
      });
    }
    // An unknown size may be 1, so only a number says what the result is.
    return [left, right].find(isKnown) ?? null;
  });
}

/** An axis counted from the front, given one that may count from the back. */
export function normalizeAxis(axis: number, rank: number): number {
  if (!Number.isInteger(axis) || axis < -rank || axis >= rank) {
    throw invalid(`axis ${axis} is out of range for rank ${rank}`, {
      hint: rank > 0 ? `axes count from 0, so the last is ${rank - 1}, or -1` : undefined,
    });
  }
  return axis < 0 ? axis + rank : axis;
}
