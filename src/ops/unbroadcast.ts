import type { Builder } from '../graph/builder.js';
import type { Operand } from '../graph/operand.js';
import { axesBetween, isKnown, mustEqual, type TensorType } from '../graph/shape.js';

/** Sums the gradient of an op's output over the axes along which `x` was stretched to meet `others`. */
export function unbroadcast(b: Builder, gradient: Operand, x: Operand, others: readonly TensorType[]): Operand {
  if (others.every(({ shape }) => shape?.length === 0)) return gradient;
  if (x.shape?.length === 0) return b.sum(gradient);
  const trimmed = b.sum(gradient, axesBetween(0, gradient.rank - x.rank));
  const mayBeStretched = (axis: number): boolean =>
    !mustEqual(x.dims[axis], trimmed.dims[axis]) &&
    others.some(({ shape }) => !shape || (axis - x.rank >= -shape.length && shape.at(axis - x.rank) !== 1));
  const suspects = axesBetween(0, x.rank).filter(mayBeStretched);
  const stretched = suspects.filter((axis) => x.dims[axis] === 1);
  const doubtful = suspects.filter((axis) => !isKnown(x.dims[axis]));
  return sumIfStretched(b, b.sum(trimmed, stretched, true), x, doubtful);
}

/** An unknown size n is 1 or the gradient's own m. Splitting the axis into [m / n, n] and summing the first serves both. */
function sumIfStretched(b: Builder, gradient: Operand, x: Operand, axes: readonly number[]): Operand {
  if (axes.length === 0) return gradient;
  const [from, to] = [b.sizes.of(gradient), b.sizes.of(x)];
  const split = to.flatMap((size, axis) =>
    axes.includes(axis) ? [b.sizes.floorDiv(from[axis], b.sizes.max(size, 1)), size] : [size],
  );
  return b.sum(
    b.reshape(gradient, split),
    axes.map((axis, i) => axis + i),
  );
}
