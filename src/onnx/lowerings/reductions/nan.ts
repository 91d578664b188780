import type { Operand } from '../../../graph/operand.js';
import type { OnnxBuilder } from '../../builder.js';

/** `x`, or `replacement` wherever `probe` is NaN. There is no shader for `IsNaN`, but NaN is unequal to itself. */
export function whereNaN(onnx: OnnxBuilder, probe: Operand, replacement: Operand, x: Operand): Operand {
  const inputs = onnx.usesShaders
    ? [onnx.node('Equal', [probe, probe], {}, { dtype: 'bool' }), x, replacement]
    : [onnx.node('IsNaN', [probe], {}, { dtype: 'bool' }), replacement, x];
  return onnx.node('Where', inputs, {}, x);
}
