import { type DType, finiteRange, isFloat, type Scalar } from '../../../graph/dtype.js';
import type { Facts, Operand } from '../../../graph/operand.js';
import { isKnown } from '../../../graph/shape.js';
import { asRows, type ReductionAttrs, reducedAxes } from '../../../ops/reductions/family.js';
import type { Lowering, OnnxBuilder } from '../../builder.js';
import type { Lowerings } from '../row.js';

type Reduction = Lowering<ReductionAttrs>;

function reduceNode(onnx: OnnxBuilder, opType: string, x: Operand, axes: Operand, keep: boolean, y: Facts): Operand {
  if (axes.knownInts?.length === 0) return x;
  const list = onnx.int64(axes.knownInts ? reducedAxes(x, axes) : onnx.reshape(axes, [-1]));
  const attrs = { keepdims: Number(keep), ...(!axes.knownInts && { noop_with_empty_axes: 1 }) };
  return onnx.node(opType, [x, list], attrs, { shape: y.shape });
}

function native(opType: string): Reduction {
  return (onnx, [x, axes], { keep_dims }, [y]) => reduceNode(onnx, opType, x, axes, keep_dims, y);
}

/** Reduces by way of a matrix, each of whose rows `reduceRows` turns into one element. */
function byRows(reduceRows: (onnx: OnnxBuilder, rows: Operand) => Operand): Reduction {
  return (onnx, [x, axes], { keep_dims }) => {
    const reduced = reducedAxes(x, axes);
    if (reduced.length === 0) return x;
    const shape = onnx.sizes.of(x).flatMap((size, axis) => (!reduced.includes(axis) ? [size] : keep_dims ? [1] : []));
    return onnx.reshape(reduceRows(onnx, asRows(onnx, x, reduced).rows), shape);
  };
}

/** The `Reduce` kernels saturate, round or misorder large integers. A scatter of each row into one element is exact. */
function scattered(reduction: string, initial: (dtype: DType) => Scalar): Reduction {
  return byRows((onnx, rows) => {
    const start = onnx.fill([onnx.sizes.at(rows, 0), 1], initial(rows.dtype), rows.dtype);
    const indices = onnx.fill(onnx.shapeOf(rows), 0, 'int64');
    return onnx.node('ScatterElements', [start, indices, rows], { axis: 1, reduction }, start);
  });
}

const integerSum = byRows((onnx, rows) => {
  const wide = onnx.convert(rows, 'int64');
  return onnx.convert(onnx.matMul(wide, onnx.fill([onnx.sizes.at(rows, 1), 1], 1, 'int64')), rows.dtype);
});

function byKind(floats: Reduction, integers: Reduction): Reduction {
  return (onnx, inputs, attrs, outputs) => (isFloat(inputs[0].dtype) ? floats : integers)(onnx, inputs, attrs, outputs);
}

/** The kernels can drop a NaN. The sum of magnitudes is NaN exactly when an element is. */
function keepingNaN(opType: string): Reduction {
  return (onnx, [x, axes], { keep_dims }, [y]) => {
    const magnitude = reduceNode(onnx, 'ReduceL1', x, axes, keep_dims, y);
    const hasNaN = onnx.node('IsNaN', [magnitude], {}, { dtype: 'bool' });
    return onnx.node('Where', [hasNaN, magnitude, reduceNode(onnx, opType, x, axes, keep_dims, y)], {}, y);
  };
}

const anyOf: Reduction = (onnx, [x, axes], { keep_dims }, [y]) =>
  onnx.convert(reduceNode(onnx, 'ReduceSum', onnx.convert(x, 'float32'), axes, keep_dims, y), 'bool');

export const reduce = {
  Sum: byKind(native('ReduceSum'), integerSum),
  // The kernel's mean of nothing is 0 rather than NaN, so it serves only where the sizes are known.
  Mean(onnx, [x, axes], { keep_dims }, [y]) {
    const hasElements = (axis: number): boolean => isKnown(x.dims[axis]) && x.dims[axis] > 0;
    if (!isFloat(x.dtype) || !axes.knownInts || !reducedAxes(x, axes).every(hasElements)) return undefined;
    return reduceNode(onnx, 'ReduceMean', x, axes, keep_dims, y);
  },
  Prod: byKind(
    native('ReduceProd'),
    scattered('mul', () => 1),
  ),
  Max: byKind(
    keepingNaN('ReduceMax'),
    scattered('max', (dtype) => finiteRange(dtype)[0]),
  ),
  Min: byKind(
    keepingNaN('ReduceMin'),
    scattered('min', (dtype) => finiteRange(dtype)[1]),
  ),
  Any: anyOf,
  All: (onnx, [x, axes], { keep_dims }) => onnx.not(onnx.op('Any', [onnx.not(x), axes], { keep_dims })),
} satisfies Lowerings;
