import { attr } from '../../graph/attrs.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp, type Inferred } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import {
  axesBetween,
  type Dim,
  formatShape,
  isKnown,
  isStatic,
  mayEqual,
  mergeDims,
  mergeShapes,
  normalizeAxis,
  type Shape,
  unknownDims,
} from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { entriesOf, rearranged } from './elements.js';
import { examplesOf, onlyFirstIsBatched, pastExamples } from './examples.js';
import { dimSum, requireShape, soleInt } from './extents.js';
import { splitLengths } from './split-lengths.js';

export const ConcatV2 = defineOp({
  name: 'ConcatV2',
  inputs: { values: { type: 'T', count: 'N' }, axis: { type: 'Tidx', constant: true } },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Tidx: attr.type(INDICES, 'int32') },
  infer(inputs) {
    const [parts, given] = [inputs.slice(0, -1), soleInt('axis', inputs[inputs.length - 1])];
    if (parts.length < 2) throw invalid('it joins two tensors or more');
    const { rank } = parts.find(({ shape }) => shape) ?? parts[0];
    if (given === undefined) return [{ shape: unknownDims(rank) }];
    const axis = normalizeAxis(given, rank);
    let common = unknownDims(rank);
    for (const { shape } of parts) {
      if (!shape) continue;
      if (shape.length !== rank || shape.some((dim, i) => i !== axis && !mayEqual(dim, common[i]))) {
        throw invalid(`a ${formatShape(shape)} differs from the others on an axis other than ${axis}`);
      }
      common = common.map((dim, i) => (i === axis ? null : mergeDims(dim, shape[i])));
    }
    const lengths = parts.map(({ shape }) => shape?.[axis] ?? null);
    return [
      rearranged(common.with(axis, dimSum(lengths)), parts, (index, readers) => {
        let [part, at] = [0, index[axis]];
        while (at >= Number(lengths[part])) at -= Number(lengths[part++]);
        return readers[part](index.with(axis, at));
      }),
    ];
  },
  vjp(b, { inputs, outputs: [y] }, [dy]) {
    const parts = inputs.slice(0, -1);
    const axis = normalizeAxis(inputs[parts.length].int, y.rank);
    let pieces: readonly Operand[] | undefined;
    return parts.map((_, i) => () => {
      pieces ??= b.execute('SplitV', [dy, parts.map((part) => b.sizes.at(part, axis)), axis], {
        num_split: parts.length,
        Tlen: 'int32',
      });
      return pieces[i];
    });
  },
  batch(b, batch) {
    const count = batch.inputs.length - 1;
    if (batch.batched[count]) return undefined;
    const parts = axesBetween(0, count).map((i) => examplesOf(b, batch, i));
    return b.concat(parts, pastExamples(batch.inputs[count].int));
  },
});

export const Concat = defineOp({
  name: 'Concat',
  inputs: { concat_dim: { type: 'int32', constant: true }, values: { type: 'T', count: 'N' } },
  outputs: { output: 'T' },
  attrs: { T: attr.type() },
  expand: (b, [axis, ...parts]) => b.op(ConcatV2, [...parts, axis]),
});

export const ParallelConcat = defineOp({
  name: 'ParallelConcat',
  inputs: { values: { type: 'T', count: 'N' } },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), shape: attr.shape() },
  expand: (b, rows, { shape }) => b.op('EnsureShape', [b.stack(rows.map((row) => b.squeeze(row, [0])))], { shape }),
});

export const Pack = defineOp({
  name: 'Pack',
  inputs: { values: { type: 'T', count: 'N' } },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), axis: attr.int(0) },
  infer(parts, attrs) {
    const common = parts.reduce((shape: Shape, part) => mergeShapes(shape, part.shape), null);
    if (!common) return [{ shape: null }];
    const axis = normalizeAxis(attrs.axis, common.length + 1);
    const shape = common.toSpliced(axis, 0, parts.length);
    return [rearranged(shape, parts, (index, readers) => readers[index[axis]](index.toSpliced(axis, 1)))];
  },
  expand(b, parts, { axis }) {
    const layers = parts.map((part) => b.expandDims(part, axis));
    return b.concat(layers, axis);
  },
  vjp(b, { inputs, attrs: { axis } }, [dy]) {
    let layers: readonly Operand[] | undefined;
    return inputs.map((_, i) => () => {
      layers ??= b.execute('Unpack', [dy], { num: inputs.length, axis });
      return layers[i];
    });
  },
  batch(b, batch) {
    const parts = batch.inputs.map((_, i) => examplesOf(b, batch, i));
    return b.stack(parts, pastExamples(batch.attrs.axis));
  },
});

export const Unpack = defineOp({
  name: 'Unpack',
  inputs: { value: 'T' },
  outputs: { output: { type: 'T', count: 'num' } },
  attrs: { num: attr.int(), T: attr.type(), axis: attr.int(0) },
  infer([x], { num, axis: given }) {
    const axis = normalizeAxis(given, x.rank);
    if (!mayEqual(x.dims[axis], num)) throw invalid(`axis ${axis} has size ${x.dims[axis]}, not ${num}`);
    const shape = x.dims.toSpliced(axis, 1);
    return axesBetween(0, num).map((i) => rearranged(shape, [x], (index, [read]) => read(index.toSpliced(axis, 0, i))));
  },
  expand(b, [x], { num, axis }) {
    if (num === 0) return [];
    const layers = b.execute('SplitV', [x, new Array<number>(num).fill(1), axis], { num_split: num });
    return layers.map((layer) => b.squeeze(layer, [axis]));
  },
  vjp: (b, { attrs: { axis } }, cotangents) => [() => b.stack(cotangents, axis)],
  batch: (b, { op, inputs, attrs: { num, axis } }) => b.execute(op, inputs, { num, axis: pastExamples(axis) }),
});

export const SplitV = defineOp({
  name: 'SplitV',
  inputs: { value: 'T', size_splits: { type: 'Tlen', rank: 1 }, split_dim: { type: 'int32', constant: true } },
  outputs: { output: { type: 'T', count: 'num_split' } },
  attrs: { num_split: attr.int(), T: attr.type(), Tlen: attr.type(['int8', ...INDICES], 'int64') },
  infer([x, sizes, dim], { num_split }) {
    requireShape('size_splits', sizes, [num_split]);
    const lengths = entriesOf(sizes, num_split);
    if (lengths.indexOf(-1) !== lengths.lastIndexOf(-1)) throw invalid('only one of the sizes may be -1');
    return inferPieces(x, dim, num_split, (whole) => {
      const taken = dimSum(lengths.filter((length) => length !== -1));
      if (!isKnown(whole) || !isKnown(taken)) return lengths.map((length) => (length === -1 ? null : length));
      if (lengths.includes(-1) ? taken > whole : taken !== whole) {
        throw invalid(`the sizes ${formatShape(lengths)} do not add up to ${whole}`);
      }
      return lengths.map((length) => (length === -1 ? whole - taken : length));
    });
  },
  expand(b, [x, sizes, dim], { num_split }) {
    const axis = normalizeAxis(dim.int, x.rank);
    const lengths = splitLengths(b, x, sizes, axis, num_split);
    const starts: Extent[] = [0];
    for (const length of lengths) starts.push(b.sizes.add(starts[starts.length - 1], length));
    const isWhole = b.sizes.equal(starts[num_split], b.sizes.at(x, axis));
    const checked = b.check(x, isWhole, 'the sizes do not add up to the size of the axis');
    return lengths.map((length, i) => b.sliceAxis(checked, axis, starts[i], length));
  },
  vjp: (b, { inputs: [, , dim] }, cotangents) => [() => b.concat(cotangents, dim.int)],
  batch(b, batch) {
    const [x, sizes, dim] = batch.inputs;
    return onlyFirstIsBatched(batch) ? b.execute(batch.op, [x, sizes, pastExamples(dim.int)], batch.attrs) : undefined;
  },
});

export const Split = defineOp({
  name: 'Split',
  inputs: { split_dim: { type: 'int32', constant: true }, value: 'T' },
  outputs: { output: { type: 'T', count: 'num_split' } },
  attrs: { num_split: attr.int(), T: attr.type() },
  infer: ([dim, x], { num_split }) =>
    inferPieces(x, dim, num_split, (whole) => {
      if (!isKnown(whole)) return num_split === 1 ? [whole] : unknownDims(num_split);
      if (whole % num_split !== 0) throw invalid(`a size of ${whole} does not divide into ${num_split} equal parts`);
      return new Array<Dim>(num_split).fill(whole / num_split);
    }),
  expand(b, [dim, x], { num_split }) {
    const length = b.sizes.floorDiv(b.sizes.at(x, dim.int), num_split);
    return b.execute(SplitV, [x, new Array<Extent>(num_split).fill(length), dim], { num_split });
  },
  vjp: (b, { inputs: [dim] }, cotangents) => [undefined, () => b.concat(cotangents, dim.int)],
});

/** The facts of `count` consecutive pieces of `x`, whose lengths follow from that of the whole axis. */
function inferPieces(x: Operand, dim: Operand, count: number, lengthsOf: (whole: Dim) => readonly Dim[]): Inferred[] {
  if (count < 1) throw invalid(`num_split must be at least 1, not ${count}`);
  const given = soleInt('split_dim', dim);
  if (given === undefined) return new Array<Inferred>(count).fill({ shape: unknownDims(x.rank) });
  const axis = normalizeAxis(given, x.rank);
  const lengths = lengthsOf(x.dims[axis]);
  if (!isStatic(lengths)) return lengths.map((length) => ({ shape: x.dims.with(axis, length) }));
  let end = 0;
  return lengths.map((length) => {
    const start = end;
    end += length;
    return rearranged(x.dims.with(axis, length), [x], (index, [read]) => read(index.with(axis, start + index[axis])));
  });
}
