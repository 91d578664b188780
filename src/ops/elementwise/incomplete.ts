import type { Builder } from '../../graph/builder.js';
import { FLOATS } from '../../graph/dtype.js';
import { defineOp, type Gradients } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { loop } from '../control/loop.js';
import { computedIn, mapping, WIDE_FLOATS } from './family.js';
import { INFINITY, NAN } from './formulas.js';

/** A term this small beside its sum no longer changes a float64. */
const NEGLIGIBLE = 2 ** -56;
/** A sum takes about nine times the square root of its parameter in terms, so this serves up to 1e8. */
const MOST_TERMS = 100_000;

interface Summation {
  /** The first term of each series, then whatever else `next` needs. All have one shape. */
  readonly first: readonly Operand[];
  readonly seriesCount: number;
  next(b: Builder, n: Operand, previous: readonly Operand[]): readonly Operand[];
}

/** Sums series until every element has settled. One that has not by the limit is NaN. */
function sumSeries(b: Builder, { first, seriesCount, next }: Summation): Operand[] {
  const isUnsettled = (b: Builder, [, ...state]: readonly Operand[]): Operand => {
    const largest = (from: number): Operand =>
      state.slice(from, from + seriesCount).reduce((most, x) => b.maximum(most, b.abs(x)), b.scalar(0, 'float64'));
    return b.greater(largest(seriesCount), b.mul(largest(0), NEGLIGIBLE));
  };
  const last = loop(b, {
    limit: MOST_TERMS,
    carried: [b.scalar(1, 'float64'), ...first.slice(0, seriesCount), ...first],
    test: (b, state) => b.reduce('Any', isUnsettled(b, state)),
    body(b, [n, ...state]) {
      const terms = next(b, n, state.slice(seriesCount));
      return [b.add(n, 1), ...state.slice(0, seriesCount).map((sum, i) => b.add(sum, terms[i])), ...terms];
    },
  });
  return last.slice(1, 1 + seriesCount).map((sum) => b.select(isUnsettled(b, last), NAN, sum));
}

/** `log(xᵃ exp(-x) / Γ(a))`. */
const logWeight = (b: Builder, a: Operand, x: Operand): Operand =>
  b.sub(b.sub(b.op('Xlogy', [a, x]), x), b.op('Lgamma', [a]));

/**
 * The regularised incomplete gamma function and its derivative by `a`: the lower one by its power series or, where
 * `isUpper`, the upper one by Legendre's continued fraction, which Steed's method turns into a series too.
 */
function gammaPart(b: Builder, a: Operand, x: Operand): { isUpper: Operand; part: Operand; slope: Operand } {
  const isUpper = b.and(b.greater(x, 1), b.greater(x, a));
  const isValid = b.and(b.greater(a, 0), b.greaterEqual(x, 0));
  // A series that starts with NaN holds up no other.
  const start = b.select(isValid, b.div(1, b.select(isUpper, b.add(b.sub(x, a), 1), a)), NAN);
  const startSlope = b.mul(b.square(start), b.select(isUpper, b.scalar(1, a.dtype), -1));
  const [sum, sumSlope] = sumSeries(b, {
    first: [start, startSlope, start, startSlope],
    seriesCount: 2,
    next(b, n, [term, termSlope, d, dSlope]) {
      const numerator = b.mul(n, b.sub(n, a));
      const [carry, carrySlope] = [b.mul(numerator, d), b.sub(b.mul(numerator, dSlope), b.mul(n, d))];
      const nextD = b.div(1, b.sub(b.add(b.sub(x, a), b.add(b.mul(n, 2), 1)), carry));
      const nextDSlope = b.mul(b.square(nextD), b.add(carrySlope, 1));
      const ratio = b.select(isUpper, b.mul(carry, nextD), b.div(x, b.add(a, n)));
      const upperSlope = b.add(b.mul(carrySlope, nextD), b.mul(carry, nextDSlope));
      const ratioSlope = b.select(isUpper, upperSlope, b.div(b.neg(ratio), b.add(a, n)));
      return [b.mul(term, ratio), b.add(b.mul(termSlope, ratio), b.mul(term, ratioSlope)), nextD, nextDSlope];
    },
  });
  const weight = b.exp(logWeight(b, a, x));
  const slope = b.add(sumSlope, b.mul(sum, b.sub(b.log(x), b.op('Digamma', [a]))));
  const isVoid = b.or(b.equal(x, 0), b.equal(b.abs(b.sub(x, a)), INFINITY));
  const weighted = (y: Operand): Operand => b.select(b.and(isValid, isVoid), 0, b.mul(weight, y));
  return { isUpper, part: weighted(sum), slope: weighted(slope) };
}

const gammaGradients = (b: Builder, [a, x]: readonly Operand[], dz: Operand): Gradients => [
  () => b.mul(dz, computedIn('float32', (b, inputs) => b.op('IgammaGradA', inputs))(b, [a, x])),
  () => b.mul(dz, b.exp(b.sub(b.sub(b.op('Xlogy', [b.sub(a, 1), x]), x), b.op('Lgamma', [a])))),
];

/** The distribution function of the gamma distribution with shape `a`. */
export const Igamma = defineOp({
  name: 'Igamma',
  ...mapping(FLOATS, ['a', 'x'], 'z'),
  expand: computedIn('float64', (b, [a, x]) => {
    const { isUpper, part } = gammaPart(b, a, x);
    return b.select(b.equal(x, 0), 0, b.select(isUpper, b.sub(1, part), part));
  }),
  vjp: (b, { inputs }, [dz]) => gammaGradients(b, inputs, dz),
});

export const Igammac = defineOp({
  name: 'Igammac',
  ...mapping(FLOATS, ['a', 'x'], 'z'),
  expand: computedIn('float64', (b, [a, x]) => {
    const { isUpper, part } = gammaPart(b, a, x);
    return b.select(isUpper, part, b.sub(1, part));
  }),
  vjp: (b, { inputs }, [dz]) => gammaGradients(b, inputs, b.neg(dz)),
});

export const IgammaGradA = defineOp({
  name: 'IgammaGradA',
  ...mapping(WIDE_FLOATS, ['a', 'x'], 'z'),
  expand: computedIn('float64', (b, [a, x]) => {
    const { isUpper, slope } = gammaPart(b, a, x);
    return b.select(b.equal(x, 0), 0, b.select(isUpper, b.neg(slope), slope));
  }),
});

/** `xᵖ (1 - x)ᵠ / B(p, q)`, with each exponent lowered by `less`. */
function betaWeight(b: Builder, p: Operand, q: Operand, x: Operand, less: number): Operand {
  const logBeta = b.sub(b.add(b.op('Lgamma', [p]), b.op('Lgamma', [q])), b.op('Lgamma', [b.add(p, q)]));
  return b.exp(b.sub(b.add(b.op('Xlogy', [b.sub(p, less), x]), b.op('Xlog1py', [b.sub(q, less), b.neg(x)])), logBeta));
}

/** The continued fraction of the incomplete beta function, by Steed's method. It is quick below the mean. */
function betaFraction(b: Builder, p: Operand, q: Operand, x: Operand): Operand {
  const one = b.onesLike(x);
  const [sum] = sumSeries(b, {
    first: [one, one],
    seriesCount: 1,
    next(b, n, [term, d]) {
      const m = b.op('Floor', [b.mul(n, 0.5)]);
      const [even, odd] = [b.mul(m, b.sub(m, q)), b.mul(b.add(p, m), b.add(b.add(p, q), m))];
      const numerator = b.mul(b.select(b.equal(b.mul(m, 2), n), even, odd), x);
      const carry = b.mul(b.div(numerator, b.mul(b.add(p, n), b.add(p, b.sub(n, 1)))), d);
      const nextD = b.div(1, b.sub(1, carry));
      return [b.mul(term, b.mul(carry, nextD)), nextD];
    },
  });
  return b.div(sum, p);
}

/** The distribution function of the beta distribution. As in TensorFlow, only `x` has a gradient. */
export const Betainc = defineOp({
  name: 'Betainc',
  ...mapping(WIDE_FLOATS, ['a', 'b', 'x'], 'z'),
  expand: computedIn('float64', (b, [p, q, x]) => {
    const isValid = b.and(b.greater(b.minimum(p, q), 0), b.greaterEqual(b.minimum(x, b.sub(1, x)), 0));
    const isUpper = b.greater(b.mul(x, b.add(b.add(p, q), 2)), b.add(p, 1));
    const mirrored = (lower: Operand, upper: Operand): Operand =>
      b.select(isValid, b.select(isUpper, upper, lower), NAN);
    const fraction = betaFraction(b, mirrored(p, q), mirrored(q, p), mirrored(x, b.sub(1, x)));
    const part = b.mul(betaWeight(b, p, q, x, 0), fraction);
    return mirrored(part, b.sub(1, part));
  }),
  vjp: (b, { inputs: [p, q, x] }, [dz]) => [undefined, undefined, () => b.mul(dz, betaWeight(b, p, q, x, 1))],
});
