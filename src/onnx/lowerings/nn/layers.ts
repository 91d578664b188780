import { float } from '../../model.js';
import { forNarrowFloats } from '../elementwise/kernels.js';
import type { Lowerings } from '../row.js';
import { hasEmpty } from './window.js';

export const layers = {
  Gelu: forNarrowFloats((onnx, [x], { approximate }, [y]) =>
    onnx.node('Gelu', [x], { approximate: approximate ? 'tanh' : 'none' }, y),
  ),
  LayerNorm: (onnx, inputs, { epsilon }, [y]) =>
    hasEmpty([y]) ? undefined : onnx.node('LayerNormalization', inputs, { epsilon: float(epsilon) }, y),
} satisfies Lowerings;
