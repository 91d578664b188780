import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';

export const { NaN: NAN, POSITIVE_INFINITY: INFINITY } = Number;

/** Whether a float's sign bit is set. The reciprocal tells -0 from 0. */
export const isNegative = (b: Builder, x: Operand): Operand => b.less(b.add(x, b.div(1, x)), 0);

/** `magnitude`, negated wherever the sign bit of `x` is set. */
export const signedAs = (b: Builder, magnitude: Operand, x: Operand): Operand =>
  b.mul(magnitude, b.select(isNegative(b, x), b.scalar(-1, x.dtype), 1));

export const isWhole = (b: Builder, x: Operand): Operand => b.equal(b.op('Floor', [x]), x);

export const isOdd = (b: Builder, x: Operand): Operand => b.and(isWhole(b, x), b.not(isWhole(b, b.mul(x, 0.5))));

/** Horner's rule. There are at least two coefficients, and the constant term comes first. */
export function polynomial(b: Builder, x: Operand, coefficients: readonly number[]): Operand {
  const highest = b.scalar(coefficients[coefficients.length - 1], x.dtype);
  return coefficients.slice(0, -1).reduceRight((total, coefficient) => b.add(b.mul(total, x), coefficient), highest);
}

export const sumOf = (b: Builder, terms: readonly Operand[]): Operand =>
  terms.reduce((total, term) => b.add(total, term));

export const factorial = (n: number): number => (n <= 1 ? 1 : n * factorial(n - 1));
