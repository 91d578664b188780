import type { Builder } from '../../graph/builder.js';
import { INEXACT } from '../../graph/dtype.js';
import { defineOp, type Op } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { binary, computedIn, conj, fromOutput, inverseSlope, mapping, SIGNED, slope, unary } from './family.js';
import { whenKnown } from './follow.js';
import { INFINITY } from './formulas.js';

export const Sqrt = defineOp({ name: 'Sqrt', ...unary(INEXACT), vjp: fromOutput('SqrtGrad') });

/** A cotangent of 0 gives 0 even where the slope is infinite, here and for `Rsqrt` and `Reciprocal`. */
export const SqrtGrad = defineOp({
  name: 'SqrtGrad',
  ...mapping(INEXACT, ['y', 'dy'], 'z'),
  expand: (b, [y, dy]) => b.op('MulNoNan', [b.div(0.5, conj(b, y)), dy]),
});

export const Rsqrt = defineOp({
  name: 'Rsqrt',
  ...unary(INEXACT),
  expand: (b, [x]) => b.op('Reciprocal', [b.sqrt(x)]),
  vjp: fromOutput('RsqrtGrad'),
});

export const RsqrtGrad = defineOp({
  name: 'RsqrtGrad',
  ...mapping(INEXACT, ['y', 'dy'], 'z'),
  expand(b, [y, dy]) {
    const root = conj(b, y);
    return b.op('MulNoNan', [b.mul(b.square(root), -0.5), b.op('MulNoNan', [root, dy])]);
  },
});

/** Integers wrap around, and fail on a negative exponent. */
export const Pow = defineOp({
  name: 'Pow',
  ...binary(
    SIGNED,
    whenKnown((x, y) => (y >= 0 && y < 64 ? Number(BigInt(x) ** BigInt(y)) : Number.NaN)),
  ),
  vjp: (b, { inputs: [x, y], outputs: [z] }, [dz]) => [
    () => b.mul(b.mul(dz, conj(b, y)), conj(b, b.op('Pow', [x, b.sub(y, 1)]))),
    () => {
      const hasLog = x.dtype === 'complex64' ? b.notEqual(x, 0) : b.greater(x, 0);
      return b.mul(b.mul(dz, conj(b, z)), conj(b, b.log(b.select(hasLog, x, 1))));
    },
  ],
});

export const Exp = defineOp({ name: 'Exp', ...unary(INEXACT), vjp: slope((_b, _x, y) => y) });

export const Log = defineOp({ name: 'Log', ...unary(INEXACT), vjp: inverseSlope((_b, x) => x) });

export const Expm1 = defineOp({
  name: 'Expm1',
  ...unary(INEXACT),
  // Near 0, `u - 1` is exact for the argument `log(u)`, and the ratio corrects it for the actual one.
  expand: computedIn('float32', (b, [x]) => {
    const u = b.exp(x);
    const plain = b.sub(u, 1);
    const corrected = b.mul(x, b.select(b.equal(u, 1), 1, b.div(plain, b.log(u))));
    return b.select(b.less(b.abs(x), 1), corrected, plain);
  }),
  vjp: slope((b, x) => b.exp(x)),
});

export const Log1p = defineOp({
  name: 'Log1p',
  ...unary(INEXACT),
  // `log(u) / (u - 1)` varies slowly, so it hardly matters that `u` is rounded.
  expand: computedIn('float32', (b, [x]) => {
    const u = b.add(x, 1);
    const log = b.log(u);
    const corrected = b.mul(log, b.div(x, b.sub(u, 1)));
    return b.select(b.equal(u, 1), x, b.select(b.equal(u, INFINITY), INFINITY, corrected));
  }),
  vjp: inverseSlope((b, x) => b.add(x, 1)),
});

/** `x * log(argument(y))`, which is 0 wherever `x` is. */
function timesLog(name: string, log: Op, argument: (b: Builder, y: Operand) => Operand): Op {
  return defineOp({
    name,
    ...binary(INEXACT),
    expand: (b, [x, y]) => b.select(b.equal(x, 0), 0, b.mul(x, b.op(log, [y]))),
    vjp: (b, { inputs: [x, y] }, [dz]) => [
      () => b.mul(dz, conj(b, b.op(name, [b.cast(b.notEqual(x, 0), x.dtype), y]))),
      () => b.mul(dz, conj(b, b.op('Xdivy', [x, argument(b, y)]))),
    ],
  });
}

export const Xlogy = timesLog('Xlogy', Log, (_, y) => y);
export const Xlog1py = timesLog('Xlog1py', Log1p, (b, y) => b.add(y, 1));
