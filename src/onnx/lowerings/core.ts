import type { Lowerings } from './row.js';

export const core = {
  // ONNX has no assertion. Reshaping one element to two fails on every provider, and `x` is made to wait for it.
  Check(onnx, [x, ok], { message }) {
    const size = onnx.node('Sub', [onnx.int64([2]), onnx.convert(ok, 'int64')]);
    const zeros = onnx.failingWith(message, () => onnx.node('Reshape', [onnx.int64([0]), size]));
    // As a scalar it fits any shape, so a check that is sure to fail still loads: its branch may never be taken.
    const zero = onnx.node('Gather', [zeros, onnx.int64(0)]);
    const shape = onnx.node('Add', [onnx.node('Shape', [x], {}, { dtype: 'int64' }), zero]);
    return onnx.node('Reshape', [x, shape], { allowzero: 1 });
  },
} satisfies Lowerings;
