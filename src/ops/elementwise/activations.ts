import { INEXACT } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { unary } from './family.js';

export const Tanh = defineOp({
  name: 'Tanh',
  ...unary(INEXACT),
  vjp: (b, { outputs: [y] }, [dy]) => [() => b.op('TanhGrad', [y, dy])],
});
