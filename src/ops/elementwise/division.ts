import type { Builder } from '../../graph/builder.js';
import { type DType, FLOATS, INDICES, INEXACT, isInteger, isUnsigned, NUMBERS, REALS } from '../../graph/dtype.js';
import { defineOp, noGradient } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { binary, conj, fromOutput, mapping, SIGNED, unary } from './family.js';
import { type Follow, whenKnown } from './follow.js';

const REMAINDER_DTYPES: readonly DType[] = [...FLOATS, ...INDICES];

const flooredRemainder = (x: number, y: number): number => (x % y) + (Math.sign(x % y) === -Math.sign(y) ? y : 0);

/** Taking the remainder off first keeps the quotient of large integers exact. */
function quotient(remainder: (x: number, y: number) => number): Follow {
  const known = whenKnown((x, y) =>
    Number.isSafeInteger(x - remainder(x, y)) ? (x - remainder(x, y)) / y : Number.NaN,
  );
  return (x, y) => (y === 1 ? x : known(x, y));
}

const truncatedQuotient = quotient((x, y) => x % y);
const truncatedRemainder = whenKnown((x, y) => x % y);

/** Where truncating and flooring disagree: a remainder is left, and its sign is not the divisor's. */
const roundsUp = (b: Builder, remainder: Operand, y: Operand): Operand =>
  b.and(b.notEqual(remainder, 0), b.notEqual(b.less(remainder, 0), b.less(y, 0)));

/** Integers are truncated. */
export const Div = defineOp({
  name: 'Div',
  ...binary(NUMBERS, truncatedQuotient),
  vjp: (b, { inputs: [, y], outputs: [z] }, [dz]) => [
    () => b.div(dz, conj(b, y)),
    () => b.mul(dz, conj(b, b.div(b.neg(z), y))),
  ],
});

export const RealDiv = defineOp({
  name: 'RealDiv',
  ...binary(NUMBERS, truncatedQuotient),
  expand: (b, inputs) => b.op(Div, inputs),
  vjp: Div.vjp,
});

export const DivNoNan = defineOp({
  name: 'DivNoNan',
  ...binary(INEXACT),
  expand: (b, [x, y]) => b.select(b.equal(y, 0), 0, b.div(x, y)),
  vjp: (b, { inputs: [, y], outputs: [z] }, [dz]) => [
    () => b.op('DivNoNan', [dz, conj(b, y)]),
    () => b.mul(dz, conj(b, b.op('DivNoNan', [b.neg(z), y]))),
  ],
});

export const Xdivy = defineOp({
  name: 'Xdivy',
  ...binary(INEXACT),
  expand: (b, [x, y]) => b.select(b.equal(x, 0), 0, b.div(x, y)),
  vjp: (b, { inputs: [x, y] }, [dz]) => [
    () => b.mul(dz, conj(b, b.op('Xdivy', [b.cast(b.notEqual(x, 0), x.dtype), y]))),
    () => b.mul(dz, conj(b, b.op('Xdivy', [b.neg(x), b.square(y)]))),
  ],
});

export const TruncateDiv = defineOp({
  name: 'TruncateDiv',
  ...binary(NUMBERS, truncatedQuotient),
  expand(b, [x, y]) {
    const ratio = b.op(Div, [x, y]);
    return isInteger(x.dtype) ? ratio : b.select(b.less(ratio, 0), b.op('Ceil', [ratio]), b.op('Floor', [ratio]));
  },
  vjp: noGradient,
});

export const FloorDiv = defineOp({
  name: 'FloorDiv',
  ...binary(NUMBERS, quotient(flooredRemainder)),
  expand(b, [x, y]) {
    const ratio = b.op(Div, [x, y]);
    if (!isInteger(x.dtype)) return b.op('Floor', [ratio]);
    if (isUnsigned(x.dtype)) return ratio;
    return b.sub(ratio, b.cast(roundsUp(b, b.sub(x, b.mul(ratio, y)), y), x.dtype));
  },
  vjp: noGradient,
});

/** The remainder has the sign of `x`, as in C. */
export const Mod = defineOp({
  name: 'Mod',
  ...binary(REMAINDER_DTYPES, truncatedRemainder),
  vjp: (b, { inputs }, [dz]) => [() => dz, () => b.mul(dz, b.neg(b.op(TruncateDiv, inputs)))],
});

export const TruncateMod = defineOp({
  name: 'TruncateMod',
  ...binary(REMAINDER_DTYPES, truncatedRemainder),
  expand: (b, inputs) => b.op(Mod, inputs),
});

/** The remainder has the sign of `y`, as in Python. */
export const FloorMod = defineOp({
  name: 'FloorMod',
  ...binary(REALS, whenKnown(flooredRemainder)),
  expand(b, [x, y]) {
    if (isInteger(x.dtype)) return b.sub(x, b.mul(b.floorDiv(x, y), y));
    const remainder = b.op(Mod, [x, y]);
    return b.select(roundsUp(b, remainder, y), b.add(remainder, y), remainder);
  },
  vjp: (b, { inputs: [x, y] }, [dz]) => [() => dz, () => b.mul(dz, b.neg(b.floorDiv(x, y)))],
});

export const Reciprocal = defineOp({
  name: 'Reciprocal',
  ...unary(SIGNED),
  expand: (b, [x]) => b.op(Div, [1, x]),
  vjp: fromOutput('ReciprocalGrad'),
});

export const ReciprocalGrad = defineOp({
  name: 'ReciprocalGrad',
  ...mapping(INEXACT, ['y', 'dy'], 'z'),
  expand: (b, [y, dy]) => b.op('MulNoNan', [b.neg(b.square(conj(b, y))), dy]),
});

export const Inv = defineOp({ name: 'Inv', ...unary(SIGNED), expand: (b, inputs) => b.op(Reciprocal, inputs) });

export const InvGrad = defineOp({
  name: 'InvGrad',
  ...mapping(INEXACT, ['y', 'dy'], 'z'),
  expand: (b, inputs) => b.op(ReciprocalGrad, inputs),
});
