import { type DType, finiteRange, isFloat, type Scalar } from '../../../graph/dtype.js';
import type { Operand } from '../../../graph/operand.js';
import { normalizeAxis } from '../../../graph/shape.js';
import { coverage, finiteFromBelow, type Pooling, poolSweeps } from '../../../ops/nn/general-pooling.js';
import { reducedAxes } from '../../../ops/reductions/family.js';
import { i64 } from '../../syntax.js';
import type { HloBuilder, Lowering } from '../builder.js';
import { compare, convert, iota, reduce, reduceWindow, reshape, returning, slice, type Window } from '../operations.js';
import type { Lowerings } from './row.js';

const lowest = (dtype: DType): Scalar => (isFloat(dtype) ? Number.NEGATIVE_INFINITY : finiteRange(dtype)[0]);
const highest = (dtype: DType): Scalar => (isFloat(dtype) ? Number.POSITIVE_INFINITY : finiteRange(dtype)[1]);

/** A running total in float16 soon stops growing. */
const widened = (hlo: HloBuilder, x: Operand): Operand => (x.dtype === 'float16' ? convert(hlo, x, 'float32') : x);

const reducing =
  (name: string, identity: (dtype: DType) => Scalar): Lowering<unknown> =>
  (hlo, [x, given], _, [{ dtype, shape }]) => {
    const axes = reducedAxes(x, given);
    if (axes.length === 0) return x;
    const terms = name === 'add' ? widened(hlo, x) : x;
    const reduced = reduce(hlo, name, terms, hlo.scalar(identity(dtype), terms.dtype), axes);
    return reshape(hlo, convert(hlo, reduced, dtype), shape);
  };

/** Numbers in the order of `x`'s elements, with `nan` for each NaN. */
function sortKeys(hlo: HloBuilder, x: Operand, nan: Scalar): Operand {
  if (x.dtype === 'bool') return hlo.cast(x, 'int8');
  return isFloat(x.dtype) ? hlo.select(hlo.op('IsNan', [x]), nan, x) : x;
}

/** The first position that holds the extreme. TensorFlow passes over NaN. */
const positionOf =
  (extreme: string, worst: (dtype: DType) => Scalar): Lowering<unknown> =>
  (hlo, [x, dimension], _, [{ dtype }]) => {
    const axis = normalizeAxis(dimension.int, x.rank);
    const keys = sortKeys(hlo, x, worst(x.dtype));
    const isExtreme = hlo.equal(keys, hlo.reduce(extreme, keys, [axis], true));
    const positions = iota(hlo, { dtype, shape: x.shape }, axis);
    return hlo.reduce('Min', hlo.select(isExtreme, positions, highest(dtype)), [axis]);
  };

function poolWindows(hlo: HloBuilder, x: Operand, pooling: Pooling): Window[] {
  const spatial = poolSweeps(hlo, pooling, x.staticShape).map(({ taps, stride, dilation, before, after }) => ({
    size: taps as number,
    stride,
    dilation,
    padding: [before, after] as [number, number],
  }));
  return [{}, {}, ...spatial];
}

export const reductions = {
  Sum: reducing('add', () => 0),
  Prod: reducing('multiply', () => 1),
  Max: reducing('maximum', lowest),
  Min: reducing('minimum', highest),
  All: reducing('and', () => true),
  Any: reducing('or', () => false),
  ArgMax: positionOf('Max', lowest),
  ArgMin: positionOf('Min', highest),

  // XLA knows a window as long as its axis for a scan, and does not take quadratic time over it.
  Cumsum(hlo, [x, along], { exclusive, reverse }, [{ dtype, shape }]) {
    const axis = normalizeAxis(along.int, x.rank);
    const size = shape[axis];
    const toward = (amount: number): [number, number] => (reverse ? [0, amount] : [amount, 0]);
    const shifted = (): Operand => {
      const paddings = shape.map((_, i) => toward(Number(i === axis)));
      return hlo.sliceAxis(hlo.op('Pad', [x, paddings]), axis, Number(reverse), size);
    };
    const terms = widened(hlo, exclusive ? shifted() : x);
    const windows = shape.map((_, i) => (i === axis ? { size, padding: toward(size - 1) } : {}));
    return convert(hlo, reduceWindow(hlo, 'add', [terms, hlo.scalar(0, terms.dtype)], windows, shape), dtype);
  },

  TopKV2(hlo, [x], _, [values, indices]) {
    const axis = x.rank - 1;
    const columns = [sortKeys(hlo, x, highest(x.dtype)), x, iota(hlo, { dtype: indices.dtype, shape: x.shape }, axis)];
    const comparator = returning(hlo, () => {
      const [left, right] = columns.flatMap(({ dtype }) =>
        ['lhs', 'rhs'].map((hint) => hlo.parameter(hint, { dtype, shape: [] })),
      );
      return [compare(hlo, 'GT', left, right)];
    });
    const types = columns.map(({ dtype, shape }) => ({ dtype, shape }));
    const details = { properties: { dimension: i64(axis), is_stable: 'true' }, regions: [comparator] };
    const [, ...sorted] = hlo.operation('stablehlo.sort', columns, types, details);
    const corner = values.shape.map(() => 0);
    return sorted.map((column) => slice(hlo, column, corner, values.shape));
  },

  WindowMax(hlo, [x], pooling, [{ dtype, shape }]) {
    const operands = [finiteFromBelow(hlo, x), hlo.scalar(finiteRange(dtype)[0], dtype)];
    return reduceWindow(hlo, 'maximum', operands, poolWindows(hlo, x, pooling), shape);
  },

  WindowMean(hlo, [x], pooling, [{ dtype, shape }]) {
    const terms = widened(hlo, x);
    const sums = reduceWindow(hlo, 'add', [terms, hlo.scalar(0, terms.dtype)], poolWindows(hlo, x, pooling), shape);
    return convert(hlo, hlo.div(sums, coverage(hlo, poolSweeps(hlo, pooling, x.staticShape), sums)), dtype);
  },
} satisfies Lowerings;
