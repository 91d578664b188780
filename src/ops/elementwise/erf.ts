import type { Builder } from '../../graph/builder.js';
import { FLOATS } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween } from '../../graph/shape.js';
import { computedIn, slope, unary } from './family.js';
import { factorial, INFINITY, polynomial, signedAs, sumOf } from './formulas.js';

const SLOPE_AT_ZERO = 2 / Math.sqrt(Math.PI);
/** The series serves below this, and the tail formula above. */
const SERIES_LIMIT = 0.5;
/** From here on `erfc` is 0 in every dtype. */
const UNDERFLOW = 28;

const bell = (b: Builder, x: Operand): Operand => b.exp(b.neg(b.square(x)));

function taylorSeries(b: Builder, x: Operand): Operand {
  const orders = axesBetween(0, x.dtype === 'float64' ? 13 : 6);
  const coefficients = orders.map((n) => (SLOPE_AT_ZERO * (-1) ** n) / (factorial(n) * (2 * n + 1)));
  return b.mul(x, polynomial(b, b.square(x), coefficients));
}

/**
 * `erfc(x)` for positive `x`, to full relative precision. It is the trapezoidal rule for
 * `x exp(-x²) / π ∫ exp(-t²) / (t² + x²) dt`, whose error with a step `h` is `exp(-π² / h²)` once the pole is allowed for.
 */
function tail(b: Builder, unbounded: Operand): Operand {
  const x = b.minimum(unbounded, UNDERFLOW);
  const [step, count] = x.dtype === 'float64' ? [0.5, 13] : [0.75, 6];
  const square = b.square(x);
  const samples = axesBetween(0, count).map((k) => {
    const weight = (((k === 0 ? 1 : 2) * step) / Math.PI) * Math.exp(-((k * step) ** 2));
    return b.div(weight, k === 0 ? square : b.add(square, (k * step) ** 2));
  });
  // The square of `coarse` is exact, so the rounding of `x²` is not magnified by the exponential.
  const coarse = b.mul(b.op('Floor', [b.mul(x, 64)]), 1 / 64);
  const decay = b.mul(bell(b, coarse), b.exp(b.mul(b.sub(coarse, x), b.add(coarse, x))));
  const pole = b.div(2, b.sub(1, b.exp(b.mul(x, (2 * Math.PI) / step))));
  return b.add(b.mul(b.mul(x, sumOf(b, samples)), decay), b.select(b.less(x, Math.PI / step), pole, 0));
}

export const Erf = defineOp({
  name: 'Erf',
  ...unary(FLOATS),
  expand: computedIn('float32', (b, [x]) => {
    const magnitude = b.abs(x);
    return b.select(b.less(magnitude, SERIES_LIMIT), taylorSeries(b, x), signedAs(b, b.sub(1, tail(b, magnitude)), x));
  }),
  vjp: slope((b, x) => b.mul(bell(b, x), SLOPE_AT_ZERO)),
});

export const Erfc = defineOp({
  name: 'Erfc',
  ...unary(FLOATS),
  expand: computedIn('float32', (b, [x]) => b.select(b.less(x, SERIES_LIMIT), b.sub(1, b.op(Erf, [x])), tail(b, x))),
  vjp: slope((b, x) => b.mul(bell(b, x), -SLOPE_AT_ZERO)),
});

/** The `y` for which `erf(y)` is `value` and `erfc(y)` is `rest`. Both are given, as the smaller is the more precise. */
function inverse(b: Builder, value: Operand, rest: Operand): Operand {
  // Winitzki's closed form is good to 0.2%, and each of Newton's steps doubles its digits.
  const shape = 0.147;
  const log = b.log(b.mul(rest, b.add(value, 1)));
  const middle = b.add(b.mul(log, 0.5), 2 / (Math.PI * shape));
  let y = b.sqrt(b.abs(b.sub(b.sqrt(b.sub(b.square(middle), b.div(log, shape))), middle)));
  const isCentral = b.less(value, SERIES_LIMIT);
  for (let step = 0; step < 3; step++) {
    // In the tail it is the logarithm of `erfc` that is nearly straight.
    const beyond = tail(b, y);
    const miss = b.select(isCentral, b.sub(value, taylorSeries(b, y)), b.mul(beyond, b.log(b.div(beyond, rest))));
    y = b.add(y, b.div(miss, b.mul(bell(b, y), SLOPE_AT_ZERO)));
  }
  return b.select(b.equal(rest, 0), INFINITY, y);
}

export const Erfinv = defineOp({
  name: 'Erfinv',
  ...unary(FLOATS),
  expand: computedIn('float64', (b, [x]) => signedAs(b, inverse(b, b.abs(x), b.sub(1, b.abs(x))), x)),
  vjp: slope((b, _, y) => b.div(b.exp(b.square(y)), SLOPE_AT_ZERO)),
});

/** The quantile function of the standard normal distribution. */
export const Ndtri = defineOp({
  name: 'Ndtri',
  ...unary(FLOATS),
  expand: computedIn('float64', (b, [p]) => {
    const centred = b.sub(b.mul(p, 2), 1);
    const rest = b.mul(b.minimum(p, b.sub(1, p)), 2);
    return signedAs(b, b.mul(inverse(b, b.abs(centred), rest), Math.SQRT2), centred);
  }),
  vjp: slope((b, _, y) => b.mul(b.exp(b.mul(b.square(y), 0.5)), Math.sqrt(2 * Math.PI))),
});
