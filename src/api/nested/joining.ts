import { invalid } from '../../graph/errors.js';
import { splitsFromLengths } from '../../ops/arrays/rows.js';
import { build } from '../../tracing/apply.js';
import { isTensor } from '../../tracing/tensor.js';
import { checkList } from '../arrays/arguments.js';
import { concat as concatTensors } from '../arrays/joining.js';
import type { AxisOption } from '../arrays/shaping.js';
import { axisOption, type Column, lengthOf, rowsOf } from './axes.js';
import { take } from './indexing.js';
import { commonSplits } from './splits.js';
import { kindOf, type Nested, type RaggedTensor, raggedOf, StructuredTensor, structuredOf } from './values.js';

function concatColumns(parts: readonly Column[], axis: number): Column {
  if (parts.every(isTensor)) return concatTensors(parts, { axis });
  const all = parts.map(rowsOf);
  const [values, splits] = [all.map((part) => part.values), all.map((part) => part.rowSplits)];
  if (axis > 1) return raggedOf(concatColumns(values, axis - 1), commonSplits(splits, 'the parts'));
  const lengths = all.map((part) => part.rowLengths().operand);
  const stacked = raggedOf(
    concatColumns(values, 0),
    build((b) => splitsFromLengths(b, b.concat(lengths, 0))),
  );
  if (axis === 0) return stacked;
  // Row 0 of each part, then row 1 of each, and so on.
  const order = build((b) => {
    const rows = lengthOf(b, all[0]);
    const firsts = b.mul(b.range(0, all.length), rows);
    const interleaved = b.reshape(b.add(b.expandDims(b.range(0, rows), 1), firsts), [-1]);
    return all.reduce(
      (checked, part) =>
        b.check(checked, b.sizes.equal(lengthOf(b, part), rows), 'the parts differ in their numbers of rows'),
      interleaved,
    );
  });
  const pieces = take(stacked, order) as RaggedTensor;
  return raggedOf(
    pieces.values,
    build((b) => b.op('StridedSlice', [pieces.rowSplits.operand, [0], [0], [all.length]], { end_mask: 1 })),
  );
}

const schemaOf = (x: Nested): string =>
  x instanceof StructuredTensor
    ? `records { ${x.fieldNames.sort().join(', ')} } of rank ${x.rank}`
    : `an array of rank ${x.rank}`;

function concatAll(parts: readonly Nested[], axis: number, path: string): Nested {
  const [first] = parts;
  const misfit = parts.find((part) => schemaOf(part) !== schemaOf(first));
  if (misfit) throw invalid(`concat cannot join ${schemaOf(first)} and ${schemaOf(misfit)}${path && ` at ${path}`}`);
  if (!(first instanceof StructuredTensor)) return concatColumns(parts as Column[], axis);
  const entries = Object.keys(first.columns).map((name) => {
    const columns = (parts as StructuredTensor[]).map((part) => part.columns[name]);
    return [name, concatAll(columns, axis, `${path}.${name}`)];
  });
  return structuredOf(Object.fromEntries(entries), first.rank);
}

/**
 * Joins ragged or structured tensors along an axis. Along a ragged one, it joins the matching rows.
 * @example concat([ragged([[1], [2]]), ragged([[3, 4], []])], { axis: 1 }); // [[1, 3, 4], [2]]
 */
export function concat<X extends Nested>(parts: readonly X[], options?: AxisOption): X;
export function concat(parts: readonly Nested[], options: AxisOption = {}): Nested {
  if (checkList('the first argument of concat', parts).length === 0) throw invalid('concat needs at least one part');
  parts.forEach(kindOf);
  return concatAll(parts, axisOption('concat', parts[0], options), '');
}
