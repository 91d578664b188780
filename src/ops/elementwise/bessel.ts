import type { Builder } from '../../graph/builder.js';
import { FLOATS } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween } from '../../graph/shape.js';
import { computedIn, slope, unary } from './family.js';
import { factorial, polynomial, signedAs } from './formulas.js';

/** The power series serves below this, and the asymptotic one above. Both reach float64's precision there. */
const SERIES_LIMIT = 19;
const TERMS = axesBetween(0, 36);

/** `exp(-x) I(x)` for the modified Bessel function `I` of the first kind, where `x` is not negative. */
function scaledBessel(b: Builder, order: 0 | 1, x: Operand): Operand {
  const half = b.mul(x, 0.5);
  const powers = TERMS.map((k) => 1 / (factorial(k) * factorial(k + order)));
  const near = b.mul(
    polynomial(b, b.square(half), powers),
    order === 0 ? b.exp(b.neg(x)) : b.mul(half, b.exp(b.neg(x))),
  );
  const asymptotic = TERMS.map((count) =>
    axesBetween(1, count + 1).reduce((product, k) => (product * ((2 * k - 1) ** 2 - 4 * order)) / (8 * k), 1),
  );
  const far = b.div(polynomial(b, b.div(1, x), asymptotic), b.mul(b.sqrt(x), Math.sqrt(2 * Math.PI)));
  return b.select(b.less(x, SERIES_LIMIT), near, far);
}

/** `y / x`, which for both forms of the first order tends to a half at 0. */
const overArgument = (b: Builder, y: Operand, x: Operand): Operand =>
  b.select(b.equal(x, 0), 0.5, b.op('DivNoNan', [y, x]));

export const BesselI0e = defineOp({
  name: 'BesselI0e',
  ...unary(FLOATS),
  expand: computedIn('float64', (b, [x]) => scaledBessel(b, 0, b.abs(x))),
  vjp: slope((b, x, y) => b.sub(b.op('BesselI1e', [x]), b.mul(b.op('Sign', [x]), y))),
});

export const BesselI1e = defineOp({
  name: 'BesselI1e',
  ...unary(FLOATS),
  expand: computedIn('float64', (b, [x]) => signedAs(b, scaledBessel(b, 1, b.abs(x)), x)),
  vjp: slope((b, x, y) => b.sub(b.sub(b.op(BesselI0e, [x]), b.mul(b.op('Sign', [x]), y)), overArgument(b, y, x))),
});

export const BesselI0 = defineOp({
  name: 'BesselI0',
  ...unary(FLOATS),
  expand: computedIn('float64', (b, [x]) => b.mul(b.op(BesselI0e, [x]), b.exp(b.abs(x)))),
  vjp: slope((b, x) => b.op('BesselI1', [x])),
});

export const BesselI1 = defineOp({
  name: 'BesselI1',
  ...unary(FLOATS),
  expand: computedIn('float64', (b, [x]) => b.mul(b.op(BesselI1e, [x]), b.exp(b.abs(x)))),
  vjp: slope((b, x, y) => b.sub(b.op(BesselI0, [x]), overArgument(b, y, x))),
});
