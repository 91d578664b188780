import { asList } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { isStatic } from '../../graph/shape.js';
import type { Lowering, OnnxBuilder } from '../builder.js';

/** The sizes that must not be 0 for a kernel, as axes of the first input. */
type Axes<A> = (x: Operand, attrs: A, inputs: readonly Operand[]) => readonly number[];

/**
 * Takes `ifEmpty` in place of `row` when one of some axes has size 0, by default any. Several shaders end the process
 * on such a tensor, so for them an unknown size is tested when the graph runs, as it is wherever `failsOnCpu`.
 */
export function unlessEmpty<A>(
  row: Lowering<A>,
  ifEmpty: Lowering<A>,
  axesOf: Axes<A> = (x) => x.dims.map((_, axis) => axis),
  failsOnCpu: (inputs: readonly Operand[]) => boolean = () => false,
): Lowering<A> {
  return (onnx, inputs, attrs, outputs) => {
    const [x] = inputs;
    const isTested = onnx.usesShaders || failsOnCpu(inputs);
    if (!x.shape && !isTested) return row(onnx, inputs, attrs, outputs);
    const axes = axesOf(x, attrs, inputs);
    const dims = axes.map((axis) => x.dims.at(axis) ?? null);
    if (dims.includes(0)) return ifEmpty(onnx, inputs, attrs, outputs);
    if (isStatic(dims) || !isTested) return row(onnx, inputs, attrs, outputs);
    const [then_branch, else_branch] = [row, ifEmpty].map((each) =>
      onnx.graph([], () => asList(each(onnx, inputs, attrs, outputs) ?? [])),
    );
    return onnx.nodeWithOutputs('If', [hasElements(onnx, x, axes)], { then_branch, else_branch }, outputs);
  };
}

/** In int64, so that the test stays on the CPU, beside the shape. */
function hasElements(onnx: OnnxBuilder, x: Operand, axes: readonly number[]): Operand {
  const sizes = onnx.node('Gather', [onnx.node('Shape', [x], {}, { dtype: 'int64' }), onnx.int64(axes)]);
  return onnx.convert(onnx.node('ReduceMin', [sizes], { keepdims: 0 }, { shape: [] }), 'bool');
}
