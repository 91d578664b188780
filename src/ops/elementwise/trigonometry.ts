import type { Builder } from '../../graph/builder.js';
import { FLOATS, INEXACT } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { computedIn, conj, inverseSlope, mapping, slope, unary } from './family.js';
import { isNegative, signedAs } from './formulas.js';

/** Past this, `sqrt(x² ± 1)` is `x` in every float dtype. */
const HUGE = 2 ** 28;

/** `1 - x²`, without cancellation near ±1. */
const oneMinusSquare = (b: Builder, x: Operand): Operand => b.mul(b.sub(1, x), b.add(x, 1));

/** `exp(x) / 2`, which overflows only if the result does. */
function halfExp(b: Builder, x: Operand): Operand {
  const root = b.exp(b.mul(x, 0.5));
  return b.mul(b.mul(root, 0.5), root);
}

/** `log1p(excess)`, where `1 + excess` tends to `2x` and may overflow. */
const logOfNearlyTwice = (b: Builder, x: Operand, excess: Operand): Operand =>
  b.select(b.greater(x, HUGE), b.add(b.log(x), Math.LN2), b.op('Log1p', [excess]));

export const Sin = defineOp({ name: 'Sin', ...unary(INEXACT), vjp: slope((b, x) => b.op('Cos', [x])) });

export const Cos = defineOp({ name: 'Cos', ...unary(INEXACT), vjp: slope((b, x) => b.neg(b.op(Sin, [x]))) });

export const Tan = defineOp({
  name: 'Tan',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => b.div(b.op(Sin, [x]), b.op(Cos, [x]))),
  vjp: inverseSlope((b, x) => b.square(b.op(Cos, [x]))),
});

export const Atan = defineOp({ name: 'Atan', ...unary(INEXACT), vjp: inverseSlope((b, x) => b.add(b.square(x), 1)) });

export const Atan2 = defineOp({
  name: 'Atan2',
  ...mapping(FLOATS, ['y', 'x'], 'z'),
  expand: computedIn('float32', (b, [y, x]) => {
    const [rise, run] = [b.abs(y), b.abs(x)];
    // Two zeros lie on an axis and two infinities on a diagonal, where the quotient would be NaN.
    const ratio = b.select(b.equal(rise, run), b.cast(b.greater(rise, 0), y.dtype), b.div(rise, run));
    const acute = b.op(Atan, [ratio]);
    return signedAs(b, b.select(isNegative(b, x), b.sub(Math.PI, acute), acute), y);
  }),
  vjp(b, { inputs: [y, x] }, [dz]) {
    const scaled = b.div(dz, b.add(b.square(y), b.square(x)));
    return [() => b.mul(x, scaled), () => b.mul(b.neg(y), scaled)];
  },
});

export const Asin = defineOp({
  name: 'Asin',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => b.op(Atan, [b.div(x, b.sqrt(oneMinusSquare(b, x)))])),
  vjp: inverseSlope((b, x) => b.sqrt(oneMinusSquare(b, x))),
});

export const Acos = defineOp({
  name: 'Acos',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => b.mul(b.op(Atan, [b.div(b.sqrt(b.sub(1, x)), b.sqrt(b.add(x, 1)))]), 2)),
  vjp: inverseSlope((b, x) => b.neg(b.sqrt(oneMinusSquare(b, x)))),
});

export const Sinh = defineOp({
  name: 'Sinh',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => {
    const excess = b.op('Expm1', [x]);
    const small = b.mul(b.add(excess, b.div(excess, b.add(excess, 1))), 0.5);
    return b.select(b.less(b.abs(x), 1), small, b.sub(halfExp(b, x), halfExp(b, b.neg(x))));
  }),
  vjp: slope((b, x) => b.op('Cosh', [x])),
});

export const Cosh = defineOp({
  name: 'Cosh',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => b.add(halfExp(b, x), halfExp(b, b.neg(x)))),
  vjp: slope((b, x) => b.op(Sinh, [x])),
});

export const Tanh = defineOp({
  name: 'Tanh',
  ...unary(INEXACT),
  vjp: (b, { outputs: [y] }, [dy]) => [() => b.op('TanhGrad', [conj(b, y), dy])],
});

export const TanhGrad = defineOp({
  name: 'TanhGrad',
  ...mapping(INEXACT, ['y', 'dy'], 'z'),
  expand: (b, [y, dy]) => b.mul(dy, b.sub(1, b.square(y))),
});

export const Asinh = defineOp({
  name: 'Asinh',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => {
    const [magnitude, square] = [b.abs(x), b.square(x)];
    const excess = b.add(magnitude, b.div(square, b.add(b.sqrt(b.add(square, 1)), 1)));
    return signedAs(b, logOfNearlyTwice(b, magnitude, excess), x);
  }),
  vjp: inverseSlope((b, _, y) => b.op(Cosh, [y])),
});

export const Acosh = defineOp({
  name: 'Acosh',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => {
    const past = b.sub(x, 1);
    return logOfNearlyTwice(b, x, b.add(past, b.mul(b.sqrt(past), b.sqrt(b.add(x, 1)))));
  }),
  vjp: inverseSlope((b, _, y) => b.op(Sinh, [y])),
});

export const Atanh = defineOp({
  name: 'Atanh',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => b.mul(b.sub(b.op('Log1p', [x]), b.op('Log1p', [b.neg(x)])), 0.5)),
  vjp: inverseSlope(oneMinusSquare),
});
