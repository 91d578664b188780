import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp, type Inferred } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { type Dim, isKnown, isStatic, unknownDims } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { entriesOf, rearranged } from './elements.js';
import { examplesOf, onlyFirstIsBatched } from './examples.js';
import { columnsOf, dimSum, extentsOf, rankFrom, requireShape } from './extents.js';

const paddings = { type: 'Tpaddings', rank: 2 };
const padding = { T: attr.type(), Tpaddings: attr.type(INDICES, 'int32') };
const mirroring = { ...padding, mode: attr.oneOf(['REFLECT', 'SYMMETRIC']) };

export const PadV2 = defineOp({
  name: 'PadV2',
  inputs: { input: 'T', paddings, constant_values: { type: 'T', rank: 0 } },
  outputs: { output: 'T' },
  attrs: padding,
  infer: ([x, amounts, value]) => [inferPadded(x, amounts, value.elements?.[0] ?? null)],
  vjp: (b, { inputs: [x, amounts] }, [dy]) => [
    () => interior(b, dy, x, amounts),
    undefined,
    () => b.sum(b.select(interiorMask(b, b.sizes.of(x), amounts), 0, dy)),
  ],
  batch(b, batch) {
    const [, amounts, value] = batch.inputs;
    if (batch.batched[1]) return undefined;
    const x = examplesOf(b, batch, 0);
    if (!batch.batched[2]) return b.op(batch.op, [x, sparingExamples(b, amounts), value]);
    const sizes = b.sizes.of(x).slice(1);
    const values = b.reshape(value, [batch.size, ...sizes.map(() => 1)]);
    return b.select(interiorMask(b, sizes, amounts), b.op('Pad', [x, sparingExamples(b, amounts)]), values);
  },
});

export const Pad = defineOp({
  name: 'Pad',
  inputs: { input: 'T', paddings },
  outputs: { output: 'T' },
  attrs: padding,
  infer: ([x, amounts]) => [inferPadded(x, amounts, 0)],
  expand: (b, [x, amounts]) => b.op(PadV2, [x, amounts, b.scalar(0, x.dtype)]),
  vjp: (b, { inputs: [x, amounts] }, [dy]) => [() => interior(b, dy, x, amounts)],
});

function inferPadded(x: Operand, amounts: Operand, value: Dim): Inferred {
  const rank = rankFrom(x, amounts);
  requireShape('paddings', amounts, [rank, 2]);
  const entries = entriesOf(amounts, 2 * rank);
  if (entries.some((amount) => isKnown(amount) && amount < 0)) throw invalid('paddings must not be negative');
  const [before, after] = columnsOf(entries);
  const shape = (x.shape ?? unknownDims(rank)).map((dim, axis) => dimSum([before[axis], dim, after[axis]]));
  if (!isStatic(before)) return { shape };
  return rearranged(shape, [x], (index, [read]) => {
    const source = index.map((at, axis) => at - before[axis]);
    return source.every((at, axis) => at >= 0 && at < x.staticShape[axis]) ? read(source) : value;
  });
}

/** The part of `padded` that came from `x`. */
function interior(b: Builder, padded: Operand, x: Operand, amounts: Operand): Operand {
  const [before, after] = columnsOf(extentsOf(b, amounts, [x.rank, 2]));
  const lengths = b.sizes.of(x).map((size, axis) => (before[axis] === 0 && after[axis] === 0 ? -1 : size));
  return b.slice(padded, before, lengths);
}

function interiorMask(b: Builder, sizes: readonly Extent[], amounts: Operand): Operand {
  return b.op('Pad', [b.fill(sizes, true, 'bool'), amounts]);
}

function sparingExamples(b: Builder, amounts: Operand): Operand {
  return b.concat([[[0, 0]], amounts], 0);
}

export const MirrorPad = defineOp({
  name: 'MirrorPad',
  inputs: { input: 'T', paddings },
  outputs: { output: 'T' },
  attrs: mirroring,
  infer([x, amounts], { mode }) {
    const { shape } = inferPadded(x, amounts, null);
    amounts.elements?.forEach((amount, i) => {
      const dim = x.shape?.[i >> 1];
      if (!isKnown(dim) || !isKnown(amount) || amount === 0 || amount <= dim - edgeSkipped(mode)) return;
      throw invalid(`axis ${i >> 1}, of size ${dim}, is too short to mirror ${amount} elements`);
    });
    return [{ shape }];
  },
  expand(b, [x, amounts], { mode }) {
    const [before, after] = columnsOf(extentsOf(b, amounts, [x.rank, 2]));
    return b.sizes.of(x).reduce((padded: Operand, size, axis) => {
      const skipped = b.sizes.min(edgeSkipped(mode), size);
      const mirror = (start: Extent, length: Extent): Operand[] => {
        if (length === 0) return [];
        // Slice would take a length of -1 for all that is left.
        const checked = b.check(padded, b.sizes.lessEqual(0, length), 'paddings must not be negative');
        return [b.op('ReverseV2', [b.sliceAxis(checked, axis, start, length), [axis]])];
      };
      const tail = b.sizes.sub(size, b.sizes.add(skipped, after[axis]));
      return b.concat([...mirror(skipped, before[axis]), padded, ...mirror(tail, after[axis])], axis);
    }, x);
  },
  batch(b, batch) {
    const [x, amounts] = batch.inputs;
    return onlyFirstIsBatched(batch) ? b.op(batch.op, [x, sparingExamples(b, amounts)], batch.attrs) : undefined;
  },
});

export const MirrorPadGrad = defineOp({
  name: 'MirrorPadGrad',
  inputs: { input: 'T', paddings },
  outputs: { output: 'T' },
  attrs: mirroring,
  expand(b, [dy, amounts], { mode }) {
    requireShape('paddings', amounts, [dy.rank, 2]);
    const [before, after] = columnsOf(extentsOf(b, amounts, [dy.rank, 2]));
    return before.reduce((padded: Operand, _, axis) => {
      if (before[axis] === 0 && after[axis] === 0) return padded;
      const lengths = [before[axis], -1, after[axis]];
      const [head, middle, tail] = b.execute('SplitV', [padded, lengths, axis], { num_split: 3 });
      const size = b.sizes.at(middle, axis);
      const skipped = b.sizes.min(edgeSkipped(mode), size);
      const foldIn = (edge: Operand, start: Extent): Operand => {
        const begin = before.map((_, i) => (i === axis ? start : 0));
        return b.op('UpdateSlice', [b.zerosLike(middle), b.op('ReverseV2', [edge, [axis]]), begin]);
      };
      const tailStart = b.sizes.sub(size, b.sizes.add(skipped, after[axis]));
      return b.add(b.add(middle, foldIn(head, skipped)), foldIn(tail, tailStart));
    }, dy);
  },
});

/** A reflection does not repeat the element at the edge. */
function edgeSkipped(mode: 'REFLECT' | 'SYMMETRIC'): number {
  return mode === 'REFLECT' ? 1 : 0;
}
