import { isFloat, isUnsigned } from '../../../graph/dtype.js';
import type { Operand } from '../../../graph/operand.js';
import { INFINITY, integerPower, isNegative, isOdd, isWhole, NAN } from '../../../ops/elementwise/formulas.js';
import type { OnnxBuilder } from '../../builder.js';
import { direct, type Lowerings } from '../row.js';
import { selfGated } from './activations.js';
import { constantOf, forFloats } from './kernels.js';

const DIVISION_BY_ZERO = 'integer division by zero';

/** ONNX's `Div` or `Mod` of integers, with 1 for a divisor of -1: the lowest integer over -1 would end the process. */
function divide(onnx: OnnxBuilder, opType: 'Div' | 'Mod', x: Operand, y: Operand): Operand {
  let divisor = mayBeMinusOne(y) ? onnx.select(onnx.equal(y, -1), 1, y) : y;
  // A shader divides by zero without a word.
  if (onnx.usesShaders) divisor = onnx.check(divisor, onnx.notEqual(y, 0), DIVISION_BY_ZERO);
  return onnx.failingWith(DIVISION_BY_ZERO, () => onnx.node(opType, [x, divisor]));
}

const mayBeMinusOne = (y: Operand): boolean => !isUnsigned(y.dtype) && (y.knownInts?.includes(-1) ?? true);

/** A shader's `pow` is defined only for a finite positive base, so C's special cases are spelled out. */
function shaderPower(onnx: OnnxBuilder, x: Operand, y: Operand): Operand {
  const base = onnx.abs(x);
  const isOrdinary = onnx.and(onnx.greater(base, 0), onnx.less(base, INFINITY));
  const magnitude = onnx.select(isOrdinary, onnx.node('Pow', [base, y]), onnx.exp(onnx.mul(y, onnx.log(base))));
  const isOne = onnx.or(onnx.equal(y, 0), onnx.equal(base, 1));
  const sign = onnx.select(onnx.and(isNegative(onnx, x), isOdd(onnx, y)), onnx.scalar(-1, x.dtype), 1);
  const isComplex = onnx.and(onnx.and(isOrdinary, onnx.less(x, 0)), onnx.not(isWhole(onnx, y)));
  return onnx.select(isComplex, NAN, onnx.mul(sign, onnx.select(isOne, 1, magnitude)));
}

export const arithmetic = {
  AddV2: direct('Add'),
  Sub: direct('Sub'),
  Mul: (onnx, [x, y]) => selfGated(onnx, x, y) ?? selfGated(onnx, y, x) ?? onnx.node('Mul', [x, y]),
  Neg: direct('Neg'),
  Abs: direct('Abs'),
  Sign: (onnx, [x]) => (x.dtype === 'int64' || x.dtype === 'float16' ? undefined : onnx.node('Sign', [x])),
  Div(onnx, [x, y]) {
    if (isFloat(x.dtype)) return onnx.node('Div', [x, y]);
    const ratio = divide(onnx, 'Div', x, y);
    return mayBeMinusOne(y) ? onnx.select(onnx.equal(y, -1), onnx.neg(ratio), ratio) : ratio;
  },
  // With `fmod`, ONNX Runtime takes integers through float64.
  Mod: (onnx, [x, y]) =>
    isFloat(x.dtype) ? onnx.node('Mod', [x, y], { fmod: 1 }) : onnx.sub(x, onnx.mul(onnx.op('Div', [x, y]), y)),
  FloorMod: (onnx, [x, y]) => (isFloat(x.dtype) ? undefined : divide(onnx, 'Mod', x, y)),
  Reciprocal: forFloats(direct('Reciprocal')),
  Pow(onnx, [x, y]) {
    // ONNX Runtime goes through float64, and so neither wraps around nor stays exact.
    if (!isFloat(x.dtype)) return integerPower(onnx, x, y);
    const exponent = constantOf(y) ?? 0;
    const isPlain = !onnx.usesShaders || (Number.isInteger(exponent) && exponent > 0);
    return isPlain ? onnx.node('Pow', [x, y]) : shaderPower(onnx, x, y);
  },
  Floor: direct('Floor'),
  Ceil: direct('Ceil'),
  Rint: direct('Round'),
} satisfies Lowerings;
