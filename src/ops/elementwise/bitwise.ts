import { bytesPerElement, type ComputeDType, INTEGERS } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { axesBetween } from '../../graph/shape.js';
import { binary, unary } from './family.js';
import { type Follow, whenKnown } from './follow.js';
import { sumOf } from './formulas.js';

const onBits = (compute: (x: bigint, y: bigint) => bigint): Follow =>
  whenKnown((x, y) => Number(compute(BigInt(x), BigInt(y))));

export const BitwiseAnd = defineOp({
  name: 'BitwiseAnd',
  ...binary(
    INTEGERS,
    onBits((x, y) => x & y),
  ),
});
export const BitwiseOr = defineOp({
  name: 'BitwiseOr',
  ...binary(
    INTEGERS,
    onBits((x, y) => x | y),
  ),
});
export const BitwiseXor = defineOp({
  name: 'BitwiseXor',
  ...binary(
    INTEGERS,
    onBits((x, y) => x ^ y),
  ),
});
export const Invert = defineOp({
  name: 'Invert',
  ...unary(
    INTEGERS,
    whenKnown((x) => -x - 1),
  ),
});

/** A count is clamped to between 0 and the width less one. */
export const LeftShift = defineOp({ name: 'LeftShift', ...binary(INTEGERS) });

/** Signed integers keep their sign. */
export const RightShift = defineOp({ name: 'RightShift', ...binary(INTEGERS) });

export const PopulationCount = defineOp({
  name: 'PopulationCount',
  ...unary(INTEGERS),
  outputs: { y: 'uint8' },
  expand(b, [x]) {
    const counts = axesBetween(0, bytesPerElement(x.dtype as ComputeDType)).map((position) => {
      const byte = b.cast(b.op(RightShift, [x, 8 * position]), 'uint8');
      // Neighbouring fields of 1, 2 and then 4 bits are added in parallel.
      return [0x55, 0x33, 0x0f].reduce(
        (fields, mask, level) =>
          b.add(b.op(BitwiseAnd, [fields, mask]), b.op(BitwiseAnd, [b.op(RightShift, [fields, 2 ** level]), mask])),
        byte,
      );
    });
    return sumOf(b, counts);
  },
});
