import { type DType, finiteRange } from '../../../graph/dtype.js';
import type { Operand } from '../../../graph/operand.js';
import { finiteFromBelow, poolSweeps } from '../../../ops/nn/general-pooling.js';
import type { Lowerings } from '../row.js';
import { hasEmpty, knownPads, padsItself, slidingOver } from './window.js';

/** The float dtype that holds every value of a dtype, and for which MaxPool has a kernel. */
const EXACT_FLOAT: Partial<Record<DType, DType>> = {
  float16: 'float32',
  float32: 'float32',
  float64: 'float64',
  int8: 'float32',
  uint8: 'float32',
  int16: 'float32',
  uint16: 'float32',
  int32: 'float64',
  uint32: 'float64',
};

export const pooling = {
  WindowMax(onnx, [x], attrs, [output]) {
    const dtype = EXACT_FLOAT[x.dtype];
    if (!dtype || hasEmpty([x])) return undefined;
    // The float32 kernel already treats NaN and -Infinity as TensorFlow does.
    const values = onnx.convert(x.dtype === 'float32' ? x : finiteFromBelow(onnx, x), dtype);
    const sweeps = poolSweeps(onnx, attrs, onnx.sizes.of(x));
    const [image, sliding] = slidingOver(onnx, values, sweeps, finiteRange(dtype)[0]);
    return onnx.convert(onnx.node('MaxPool', [image], sliding, { shape: output.shape }), x.dtype);
  },

  WindowArgmax(onnx, [x], attrs, [{ shape }]) {
    const sizes = onnx.sizes.of(x);
    const sweeps = poolSweeps(onnx, attrs, sizes);
    if (!EXACT_FLOAT[x.dtype] || hasEmpty([x]) || !(knownPads(sweeps) || padsItself(sweeps))) return undefined;
    // WebGPU's kernel fails if it is asked for indices. It has none for float64, so this node runs on the CPU.
    const [image, sliding] = slidingOver(onnx, onnx.convert(x, 'float64'), sweeps);
    const [, indices] = onnx.nodeWithOutputs('MaxPool', [image], sliding, [
      { dtype: 'float64', shape },
      { dtype: 'int64', shape },
    ]);
    const plane: Operand = onnx.int64(onnx.sizes.product(sizes.slice(2)));
    return onnx.convert(onnx.node('Mod', [indices, plane], {}, { shape }), 'int32');
  },

  WindowMean(onnx, [x], attrs, [output]) {
    const sweeps = poolSweeps(onnx, attrs, onnx.sizes.of(x));
    if (x.dtype === 'float64' || hasEmpty([x]) || !(knownPads(sweeps) || padsItself(sweeps))) return undefined;
    const [image, sliding] = slidingOver(onnx, x, sweeps);
    return onnx.node('AveragePool', [image], sliding, output);
  },
} satisfies Lowerings;
