import { isFloat } from '../../graph/dtype.js';
import type { Facts, Operand } from '../../graph/operand.js';
import { transposeMatrices } from '../../ops/linalg/matrices.js';
import type { OnnxBuilder } from '../builder.js';
import { type Lowerings, widen } from './row.js';

const NARROW_INTEGERS = { int8: 'int32', int16: 'int32', uint8: 'int32', uint16: 'int32' } as const;

function product(onnx: OnnxBuilder, inputs: readonly Operand[], transposed: readonly boolean[], z: Facts): Operand {
  if (isFloat(z.dtype) && z.shape?.length === 2 && transposed.includes(true)) {
    return onnx.node('Gemm', inputs, { transA: Number(transposed[0]), transB: Number(transposed[1]) }, z);
  }
  const factors = inputs.map((x, i) => (transposed[i] ? transposeMatrices(onnx, x) : x));
  return onnx.node('MatMul', factors, {}, z);
}

export const linalg = {
  MatMul: widen(NARROW_INTEGERS, (onnx, inputs, { transpose_a, transpose_b }, [z]) =>
    product(onnx, inputs, [transpose_a, transpose_b], z),
  ),
  BatchMatMulV2: widen(NARROW_INTEGERS, (onnx, inputs, { adj_x, adj_y }, [z]) =>
    product(onnx, inputs, [adj_x, adj_y], z),
  ),
} satisfies Lowerings;
