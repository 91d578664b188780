import { type AttrSpec, attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { type DType, finiteRange, INDICES, REALS } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp, type OpDefinition } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { type Dim, isKnown, mergeDims, normalizeAxis, unknownDims } from '../../graph/shape.js';
import { pastBatchAxis } from './family.js';

const SHORT_INDICES: readonly DType[] = ['int16', ...INDICES];

type Type = AttrSpec<DType>;

const positionOfExtreme: Omit<OpDefinition<{ T: Type; Tidx: Type; output_type: Type }>, 'name'> = {
  inputs: { input: 'T', dimension: { type: 'Tidx', rank: 0, constant: true } },
  outputs: { output: 'output_type' },
  attrs: {
    T: attr.type([...REALS, 'bool']),
    Tidx: attr.type(SHORT_INDICES, 'int32'),
    output_type: attr.type([...SHORT_INDICES, 'uint16'], 'int64'),
  },
  infer([x, dimension], { output_type }) {
    if (!dimension.knownInts && x.rank > 0) return [{ shape: unknownDims(x.rank - 1) }];
    const axis = normalizeAxis(dimension.int, x.rank);
    if (x.dims[axis] === 0) throw invalid(`axis ${axis} is empty, so it has no extreme`);
    checkIndexable(x.dims[axis], output_type);
    return [{ shape: x.dims.toSpliced(axis, 1) }];
  },
  batch: (b, { op, inputs: [x, axis], batched, attrs: { output_type } }) =>
    batched[1] ? undefined : b.op(op, [x, pastBatchAxis(b, axis, x.rank - 1)], { output_type }),
};

function checkIndexable(size: Dim, dtype: DType): void {
  if (isKnown(size) && size - 1 > finiteRange(dtype)[1]) throw invalid(`${dtype} cannot index ${size} elements`);
}

function lastDim(x: Operand): Dim {
  if (x.rank === 0) throw invalid('a scalar has no axis to order');
  return x.dims[x.rank - 1];
}

export const ArgMax = defineOp({ name: 'ArgMax', ...positionOfExtreme });

export const ArgMin = defineOp({ name: 'ArgMin', ...positionOfExtreme });

/** Adds `values` at `indices` along the last axis of zeros in the shape of `like`. */
function scatterAlongRows(b: Builder, values: Operand, indices: Operand, like: Operand): Operand {
  const sizes = b.sizes.of(like);
  const [outer, width] = [sizes.slice(0, -1), sizes[like.rank - 1]];
  const rows = b.sizes.product(outer);
  const starts = b.reshape(b.mul(b.range(0, rows), width), [...outer, 1]);
  const positions = b.add(b.cast(indices, 'int32'), starts);
  return b.reshapeLike(b.op('UnsortedSegmentSum', [values, positions, b.sizes.mul(rows, width)]), like);
}

/** The result is always sorted, which `sorted: false` allows too. */
export const TopKV2 = defineOp({
  name: 'TopKV2',
  inputs: { input: 'T', k: { type: 'Tk', rank: 0 } },
  outputs: { values: 'T', indices: 'index_type' },
  attrs: {
    sorted: attr.bool(true),
    T: attr.type(REALS),
    Tk: attr.type(SHORT_INDICES, 'int32'),
    index_type: attr.type(SHORT_INDICES, 'int32'),
  },
  infer([x, k], { index_type }) {
    const [size, count] = [lastDim(x), k.elements?.[0] ?? null];
    if (isKnown(count) && (count < 0 || (isKnown(size) && count > size))) {
      throw invalid(`k must be from 0 to the size of the last axis, not ${count}`);
    }
    checkIndexable(size, index_type);
    const shape = x.dims.with(-1, count);
    return [{ shape }, { shape }];
  },
  vjp: (b, { inputs: [x], outputs: [, indices] }, [dValues]) => [() => scatterAlongRows(b, dValues, indices, x)],
  batch: (b, { op, inputs, batched, attrs }) => (batched[1] ? undefined : b.execute(op, inputs, attrs)),
});

export const TopK = defineOp({
  name: 'TopK',
  inputs: { input: 'T' },
  outputs: { values: 'T', indices: 'int32' },
  attrs: { k: attr.int(), sorted: attr.bool(true), T: attr.type(REALS) },
  expand: (b, [x], { k, sorted }) => b.execute(TopKV2, [x, k], { sorted }),
});

export const NthElement = defineOp({
  name: 'NthElement',
  inputs: { input: 'T', n: { type: 'int32', rank: 0 } },
  outputs: { values: 'T' },
  attrs: { reverse: attr.bool(false), T: attr.type(REALS) },
  infer([x, n]) {
    const size = lastDim(x);
    if (n.knownInts && (n.int < 0 || (isKnown(size) && n.int >= size))) {
      throw invalid(`n must be an index of the last axis, not ${n.int}`);
    }
    return [{ shape: x.dims.slice(0, -1) }];
  },
  expand(b, [x, n], { reverse }) {
    const [[index], last] = [b.sizes.unpack(n), x.rank - 1];
    const fromTop = reverse ? index : b.sizes.sub(b.sizes.sub(b.sizes.at(x, last), 1), index);
    return b.gather(b.op(TopKV2, [x, b.sizes.add(fromTop, 1)]), fromTop, last);
  },
  // Tied elements share the gradient equally.
  vjp: (b, { inputs: [x], outputs: [y] }, [dy]) => [
    () => {
      const isChosen = b.cast(b.equal(x, b.expandDims(y, -1)), x.dtype);
      return b.mul(b.div(isChosen, b.sum(isChosen, [-1], true)), b.expandDims(dy, -1));
    },
  ],
  batch: (b, { op, inputs, batched, attrs }) => (batched[1] ? undefined : b.execute(op, inputs, attrs)),
});

/** A target that ties with the kth is in. One that is out of range, or in a row that is not all finite, is not. */
export const InTopKV2 = defineOp({
  name: 'InTopKV2',
  inputs: { predictions: { type: 'float32', rank: 2 }, targets: { type: 'T', rank: 1 }, k: { type: 'T', rank: 0 } },
  outputs: { precision: 'bool' },
  attrs: { T: attr.type(INDICES, 'int32') },
  infer: ([scores, targets]) => [
    { shape: [mergeDims(scores.shape?.[0] ?? null, targets.shape?.[0] ?? null, 'batch sizes')] },
  ],
  expand(b, [scores, targets, k]) {
    const [count, width] = b.sizes.of(scores);
    const column = b.reshape(targets, [count, 1]);
    const isTarget = b.equal(column, b.cast(b.range(0, width), targets.dtype));
    const score = b.sum(b.select(isTarget, scores, 0), [1], true);
    const ahead = b.sum(b.cast(b.greater(scores, score), k.dtype), [1]);
    const isValid = b.and(b.reduce('Any', isTarget, [1]), b.reduce('All', b.op('IsFinite', [scores]), [1]));
    return b.and(isValid, b.less(ahead, k));
  },
});

export const InTopK = defineOp({
  name: 'InTopK',
  inputs: { predictions: 'float32', targets: 'T' },
  outputs: { precision: 'bool' },
  attrs: { k: attr.int(), T: attr.type(INDICES, 'int32') },
  expand: (b, inputs, { k }) => b.op(InTopKV2, [...inputs, k]),
});
