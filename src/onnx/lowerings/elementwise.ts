import { type DType, isFloat, isInteger, isUnsigned } from '../../graph/dtype.js';
import type { Operand } from '../../graph/operand.js';
import type { Lowering, OnnxBuilder } from '../builder.js';
import { direct, type Lowerings, widen } from './row.js';

const SHORT_INTEGERS: Partial<Record<DType, DType>> = { int16: 'int32', uint16: 'int32' };

/** A divisor of -1 becomes 1, because the lowest integer over -1 would end the process. */
function safeDivisor(onnx: OnnxBuilder, y: Operand): Operand {
  if (isUnsigned(y.dtype) || y.knownInts?.includes(-1) === false) return y;
  return onnx.select(onnx.equal(y, -1), 1, y);
}

const extremum = (opType: 'Max' | 'Min'): Lowering<unknown> =>
  widen(SHORT_INTEGERS, (onnx, [x, y], _, [z]) =>
    x.dtype === 'int64' || x.dtype === 'uint64'
      ? onnx.select(opType === 'Max' ? onnx.less(y, x) : onnx.less(x, y), x, y)
      : onnx.node(opType, [x, y], {}, z),
  );

export const elementwise = {
  AddV2: direct('Add'),
  Sub: direct('Sub'),
  Mul: direct('Mul'),
  Neg: direct('Neg'),
  Abs: direct('Abs'),
  Div(onnx, [x, y]) {
    if (!isInteger(x.dtype)) return onnx.node('Div', [x, y]);
    const divisor = safeDivisor(onnx, y);
    const ratio = onnx.failingWith('integer division by zero', () => onnx.node('Div', [x, divisor]));
    return divisor === y ? ratio : onnx.select(onnx.equal(y, -1), onnx.neg(ratio), ratio);
  },
  Mod: (onnx, [x, y]) =>
    isFloat(x.dtype) ? onnx.node('Mod', [x, y], { fmod: 1 }) : onnx.sub(x, onnx.mul(onnx.op('Div', [x, y]), y)),
  Less: direct('Less'),
  LessEqual: direct('LessOrEqual'),
  Greater: direct('Greater'),
  GreaterEqual: direct('GreaterOrEqual'),
  Equal: direct('Equal'),
  LogicalAnd: direct('And'),
  LogicalOr: direct('Or'),
  LogicalNot: direct('Not'),
  SelectV2: (onnx, [condition, ...branches], attrs, outputs) =>
    widen({ ...SHORT_INTEGERS, uint64: 'int64', bool: 'uint8' }, (_, widened, __, [z]) =>
      onnx.node('Where', [condition, ...widened], {}, z),
    )(onnx, branches, attrs, outputs),
  Maximum: extremum('Max'),
  Minimum: extremum('Min'),
  Cast: (onnx, [x], { DstT }) => onnx.convert(x, DstT),
  Floor: direct('Floor'),
  Ceil: direct('Ceil'),
  Rint: direct('Round'),
  Sqrt: direct('Sqrt'),
  Exp: direct('Exp'),
  Log: direct('Log'),
  Tanh: direct('Tanh'),
  Relu: (onnx, [x]) => (isFloat(x.dtype) ? onnx.node('Relu', [x]) : undefined),
} satisfies Lowerings;
