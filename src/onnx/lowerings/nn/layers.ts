import { isStatic } from '../../../graph/shape.js';
import { float } from '../../model.js';
import { forNarrowFloats } from '../elementwise/kernels.js';
import type { Lowerings } from '../row.js';
import { hasEmpty } from './window.js';

export const layers = {
  AddProduct(onnx, inputs, { scale, transpose_a, transpose_b }, [sum]) {
    // An inner size of 0 crashes the shader.
    if (hasEmpty(inputs) || (onnx.usesShaders && !isStatic(inputs[0].shape))) return undefined;
    const attrs = { alpha: float(scale), transA: Number(transpose_a), transB: Number(transpose_b) };
    return onnx.node('Gemm', inputs, attrs, sum);
  },
  Gelu: forNarrowFloats((onnx, [x], { approximate }, [y]) =>
    onnx.node('Gelu', [x], { approximate: approximate ? 'tanh' : 'none' }, y),
  ),
  LayerNorm: (onnx, inputs, { epsilon }, [y]) =>
    hasEmpty([y]) ? undefined : onnx.node('LayerNormalization', inputs, { epsilon: float(epsilon) }, y),
} satisfies Lowerings;
