import type { Builder } from '../../graph/builder.js';
import type { Op } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';

type Adapter = (b: Builder) => Operand[];

/** Elementwise ops whose kernels in TensorFlow do not broadcast, as ours do and `vmap` relies on. */
const NOT_BROADCASTING = /Grad$|^(AddN|ApproximateEqual|Betainc|ClipByValue)$/;

/** How to restate an op's operands, if TensorFlow's kernel does not take them as they are. */
export function adapterFor(op: Op, inputs: readonly Operand[]): Adapter | undefined {
  if (op.elementwise && NOT_BROADCASTING.test(op.name)) return toOneShape(op, inputs);
  if (op.name === 'ScatterNd') return toRowsOfIndices(inputs, 0);
  return op.name.startsWith('TensorScatter') ? toRowsOfIndices(inputs, 1) : undefined;
}

function toOneShape(op: Op, inputs: readonly Operand[]): Adapter | undefined {
  const takesScalars = op.name === 'ClipByValue' && inputs.slice(1).every(({ shape }) => shape?.length === 0);
  const [first, ...rest] = inputs.map(({ shape }) => shape);
  const differs = rest.some(
    (shape) =>
      first &&
      shape &&
      (shape.length !== first.length ||
        shape.some((dim, axis) => dim !== first[axis] && [dim, first[axis]].includes(1))),
  );
  if (takesScalars || !differs) return undefined;
  return (b) => {
    const sizes = inputs.map((x) => b.shapeOf(x)).reduce((x, y) => b.op('BroadcastArgs', [x, y]));
    return inputs.map((x) => b.op('BroadcastTo', [x, sizes]));
  };
}

/** The kernels take a vector for many indices, though it is one index to shape inference. The updates follow it. */
function toRowsOfIndices(inputs: readonly Operand[], position: number): Adapter | undefined {
  if (inputs[position].shape?.length !== 1) return undefined;
  return (b) => inputs.map((x, i) => (i === position || i === position + 1 ? b.expandDims(x, 0) : x));
}
