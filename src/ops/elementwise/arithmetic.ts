import { NUMBERS } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { binary, unary } from './family.js';

export const AddV2 = defineOp({
  name: 'AddV2',
  ...binary(NUMBERS),
  vjp: (_b, _, [dz]) => [() => dz, () => dz],
});

export const Mul = defineOp({
  name: 'Mul',
  ...binary(NUMBERS),
  vjp: (b, { inputs: [x, y] }, [dz]) => [() => b.mul(dz, y), () => b.mul(x, dz)],
});

export const Square = defineOp({
  name: 'Square',
  ...unary(NUMBERS),
  expand: (b, [x]) => b.mul(x, x),
});
