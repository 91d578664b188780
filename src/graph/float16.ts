const SIGN = 0x8000;
const INFINITY = 0x7c00;
const QUIET_NAN = 0x7e00;

export function float16FromBits(bits: number): number {
  const sign = bits & SIGN ? -1 : 1;
  const [exponent, fraction] = [(bits >> 10) & 0x1f, bits & 0x3ff];
  if (exponent === 0x1f) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return exponent === 0 ? sign * fraction * 2 ** -24 : sign * (1024 + fraction) * 2 ** (exponent - 25);
}

/** Rounds to the nearest float16, ties to even, in one step: going through float32 would round twice. */
export function float16ToBits(value: number): number {
  if (Number.isNaN(value)) return QUIET_NAN;
  const sign = value < 0 || Object.is(value, -0) ? SIGN : 0;
  const magnitude = Math.abs(value);
  if (magnitude >= 65520) return sign | INFINITY;
  const exponent = Math.max(-14, Math.floor(Math.log2(magnitude)));
  const steps = magnitude * 2 ** (10 - exponent);
  const rounded = Math.round(steps) - (steps % 2 === 0.5 ? 1 : 0);
  // The leading 1 of a normal number carries into the exponent field, as does rounding up to a power of two.
  return sign | (((exponent + 14) << 10) + rounded);
}
