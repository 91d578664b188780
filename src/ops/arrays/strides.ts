import { type AttrValues, attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { type Dim, mergeShapes } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { entriesOf } from './elements.js';
import { extentsOf, LARGEST_SIZE } from './extents.js';

export const masks = {
  begin_mask: attr.int(0),
  end_mask: attr.int(0),
  ellipsis_mask: attr.int(0),
  new_axis_mask: attr.int(0),
  shrink_axis_mask: attr.int(0),
};

export type Masks = AttrValues<typeof masks>;

/** What a strided slice takes of one axis, as in Python. A bound that is left out is open. */
export interface Subscript<Bound, Stride = number> {
  readonly begin?: Bound;
  readonly end?: Bound;
  readonly stride: Stride;
  /** `begin` is an index, and the axis is dropped. */
  readonly isIndex?: boolean;
}

export interface Subscripts<Bound, Stride = number> {
  /** One for each axis of the input. */
  readonly axes: readonly Subscript<Bound, Stride>[];
  /** For each axis of the result, the axis of the input that it comes from, or `null` if it is new. */
  readonly sources: readonly (number | null)[];
}

const MOST_ENTRIES = 31;

/** Spells out the masks and the ellipsis. */
function parse<Bound, Stride>(
  rank: number,
  [begins, ends]: readonly (readonly Bound[])[],
  strides: readonly Stride[],
  attrs: Masks,
): Subscripts<Bound, Stride | number> {
  if (strides.length > MOST_ENTRIES) throw invalid(`a strided slice has at most ${MOST_ENTRIES} entries`);
  if (attrs.ellipsis_mask & (attrs.ellipsis_mask - 1)) throw invalid('there may be only one ellipsis');
  const has = (mask: keyof Masks, entry: number): boolean => ((attrs[mask] >> entry) & 1) === 1;
  const named = strides.filter((_, i) => !has('ellipsis_mask', i) && !has('new_axis_mask', i)).length;
  if (named > rank) throw invalid(`${named} axes are sliced, but the tensor has rank ${rank}`);
  const axes: Subscript<Bound, Stride | number>[] = [];
  const sources: (number | null)[] = [];
  const keep = (subscript: Subscript<Bound, Stride | number>): unknown => sources.push(axes.push(subscript) - 1);
  strides.forEach((stride, i) => {
    if (has('ellipsis_mask', i)) {
      for (let skipped = named; skipped < rank; skipped++) keep({ stride: 1 });
    } else if (has('new_axis_mask', i)) {
      sources.push(null);
    } else if (stride === 0) {
      throw invalid('a stride must not be 0');
    } else if (has('shrink_axis_mask', i)) {
      if (Number(stride) < 0) throw invalid('an index must not have a negative stride');
      axes.push({ begin: begins[i], stride: 1, isIndex: true });
    } else {
      keep({
        begin: has('begin_mask', i) ? undefined : begins[i],
        end: has('end_mask', i) ? undefined : ends[i],
        stride,
      });
    }
  });
  while (axes.length < rank) keep({ stride: 1 });
  return { axes, sources };
}

/** What inference knows of the subscripts that `begin`, `end` and `strides` spell. */
export function knownSubscripts(rank: number, lists: readonly Operand[], attrs: Masks): Subscripts<Dim, Dim> {
  const [count] = lists.reduce((common: readonly Dim[], { shape }) => mergeShapes(common, shape) ?? common, [null]);
  const [begins, ends, strides] = lists.map((list) => entriesOf(list, typeof count === 'number' ? count : undefined));
  return parse(rank, [begins, ends], strides, attrs);
}

/** The subscripts as rules compute with them. The strides must be constant. */
export function subscriptsOf(b: Builder, rank: number, lists: readonly Operand[], attrs: Masks): Subscripts<Extent> {
  const strides = lists[2].ints.map((stride) => Math.max(-LARGEST_SIZE, Math.min(stride, LARGEST_SIZE)));
  const bounds = lists.slice(0, 2).map((list) => extentsOf(b, list, [strides.length]));
  return parse(rank, bounds, strides, attrs);
}

/** A position counted from the front, given one that counts from the back if it is negative. */
export function fromFront(b: Builder, position: Extent, size: Extent): Extent {
  if (typeof position === 'number') return position < 0 ? b.sizes.add(position, size) : position;
  return b.select(b.less(position, 0), b.add(position, size), position);
}

/** The first position that a subscript takes of an axis of this size, and how many it takes. */
export function resolve(b: Builder, subscript: Subscript<Extent>, size: Extent): { first: Extent; count: Extent } {
  const { sizes } = b;
  const { begin, end, stride, isIndex } = subscript;
  if (isIndex) return { first: fromFront(b, begin ?? 0, size), count: 1 };
  const [lowest, highest] = stride > 0 ? [0, size] : [-1, sizes.sub(size, 1)];
  const clamp = (bound: Extent): Extent =>
    bound === 0 && stride > 0 ? 0 : sizes.min(sizes.max(fromFront(b, bound, size), lowest), highest);
  const first = begin === undefined ? (stride > 0 ? lowest : highest) : clamp(begin);
  const last = end === undefined ? (stride > 0 ? highest : lowest) : clamp(end);
  if (isWhole(subscript)) return { first, count: size };
  const distance = stride > 0 ? sizes.sub(last, first) : sizes.sub(first, last);
  // Rounding up by adding the stride could overflow.
  const steps =
    Math.abs(stride) === 1 ? distance : sizes.add(sizes.floorDiv(sizes.sub(distance, 1), Math.abs(stride)), 1);
  return { first, count: sizes.max(steps, 0) };
}

/** Whether a subscript takes every element of any axis, forwards or backwards. */
export function isWhole({ begin, end, stride, isIndex }: Subscript<unknown, unknown>): boolean {
  if (isIndex || end !== undefined) return false;
  return stride === 1 ? begin === undefined || begin === 0 : stride === -1 && (begin === undefined || begin === -1);
}
