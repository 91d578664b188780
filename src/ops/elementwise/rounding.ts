import { FLOATS, isInteger } from '../../graph/dtype.js';
import { defineOp, noGradient } from '../../graph/op.js';
import { SIGNED, unary } from './family.js';

export const Floor = defineOp({ name: 'Floor', ...unary(FLOATS), vjp: noGradient });

export const Ceil = defineOp({
  name: 'Ceil',
  ...unary(FLOATS),
  expand: (b, [x]) => b.neg(b.op(Floor, [b.neg(x)])),
  vjp: noGradient,
});

/** Halves go to the even neighbour. */
export const Rint = defineOp({ name: 'Rint', ...unary(FLOATS), vjp: noGradient });

export const Round = defineOp({
  name: 'Round',
  ...unary(SIGNED, (x) => x),
  expand: (b, [x]) => (isInteger(x.dtype) ? x : b.op(Rint, [x])),
  vjp: noGradient,
});
