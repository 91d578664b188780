import { INEXACT, REALS } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { conj, fromOutput, mapping, unary } from './family.js';

export const Tanh = defineOp({ name: 'Tanh', ...unary(INEXACT), vjp: fromOutput('TanhGrad') });
export const TanhGrad = defineOp({
  name: 'TanhGrad',
  ...mapping(INEXACT, ['y', 'dy'], 'z'),
  expand: (b, [y, dy]) => b.mul(dy, b.sub(1, b.square(conj(b, y)))),
});
export const Relu = defineOp({
  name: 'Relu',
  ...mapping(REALS, ['features'], 'activations'),
  expand: (b, [x]) => b.maximum(x, 0),
  vjp: (b, { outputs: [y] }, [dy]) => [() => b.op('ReluGrad', [dy, y])],
});
export const ReluGrad = defineOp({
  name: 'ReluGrad',
  ...mapping(REALS, ['gradients', 'features'], 'backprops'),
  expand: (b, [dy, x]) => b.mul(dy, b.cast(b.greater(x, 0), x.dtype)),
});
