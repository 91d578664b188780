import { INEXACT } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { conj, fromOutput, inverseSlope, mapping, slope, unary } from './family.js';

export const Sqrt = defineOp({ name: 'Sqrt', ...unary(INEXACT), vjp: fromOutput('SqrtGrad') });
export const SqrtGrad = defineOp({
  name: 'SqrtGrad',
  ...mapping(INEXACT, ['y', 'dy'], 'z'),
  expand: (b, [y, dy]) => b.div(b.mul(dy, 0.5), conj(b, y)),
});
export const Rsqrt = defineOp({
  name: 'Rsqrt',
  ...unary(INEXACT),
  expand: (b, [x]) => b.op('Reciprocal', [b.sqrt(x)]),
});
export const Exp = defineOp({ name: 'Exp', ...unary(INEXACT), vjp: slope((_b, _x, y) => y) });
export const Log = defineOp({ name: 'Log', ...unary(INEXACT), vjp: inverseSlope((_b, x) => x) });
