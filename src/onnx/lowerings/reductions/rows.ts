import type { Lowering } from '../../builder.js';
import { exceptInShaders } from '../elementwise/kernels.js';
import { unlessEmpty } from '../empty.js';
import { direct, type Lowerings, widen } from '../row.js';

const WITHOUT_CUMSUM = {
  float16: 'float32',
  int8: 'int32',
  int16: 'int32',
  uint8: 'int32',
  uint16: 'int32',
  uint32: 'int64',
  uint64: 'int64',
} as const;

/** The shader gives zeros for a row that should be NaN, which dividing by its sum restores. */
const softmax: Lowering<unknown> = (onnx, inputs, _, [output]) => {
  const y = onnx.node('Softmax', inputs, { axis: -1 }, output);
  return onnx.usesShaders ? onnx.div(y, onnx.sum(y, [-1], true)) : y;
};

/** Ops that run along one axis and keep the shape. */
export const rows = {
  Softmax: unlessEmpty(softmax, (_, [x]) => x),
  LogSoftmax: exceptInShaders(direct('LogSoftmax', { axis: -1 })),
  Cumsum: widen(WITHOUT_CUMSUM, (onnx, inputs, { exclusive, reverse }, [y]) =>
    onnx.node('CumSum', inputs, { exclusive: Number(exclusive), reverse: Number(reverse) }, y),
  ),
} satisfies Lowerings;
