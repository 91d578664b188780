import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, isKnown, mustEqual } from '../../graph/shape.js';

/** Sums a gradient over the axes along which `x` was broadcast. */
export function unbroadcast(b: Builder, gradient: Operand, x: Operand): Operand {
  const summed = b.sum(gradient, axesBetween(0, gradient.rank - x.rank));
  const mayStretch = axesBetween(0, x.rank).filter((axis) => {
    const [dim, full] = [x.dims[axis], summed.dims[axis]];
    return full !== 1 && !mustEqual(dim, full) && (dim === 1 || !isKnown(dim));
  });
  if (mayStretch.every((axis) => x.dims[axis] === 1)) return b.sum(summed, mayStretch, true);
  const stretched = b.reshape(b.op('Where', [b.notEqual(b.shapeOf(x), b.shapeOf(summed))]), [-1]);
  return b.reshapeLike(b.op('Sum', [summed, stretched], { keep_dims: true }), x);
}
