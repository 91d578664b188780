import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import { normalizeAxis } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { build } from '../../tracing/apply.js';
import { Tensor } from '../../tracing/tensor.js';
import { evenSplits } from './splits.js';
import { anchorOf, kindOf, type Nested, RaggedTensor, raggedOf, StructuredTensor, structuredOf } from './values.js';

/** What holds the data of a field. */
export type Column = Tensor | RaggedTensor;

/** The kind of result that an `X` gives, when a ragged axis may come or go. */
export type Reshaped<X extends Nested> = X extends StructuredTensor ? X : X extends Tensor ? Tensor : Column;

export function axisOf(x: Nested, axis: number, added = 0): number {
  kindOf(x);
  return normalizeAxis(axis, x.rank + added);
}

export function axisOption(caller: string, x: Nested, options: { readonly axis?: number }): number {
  return axisOf(x, checkOptions(caller, options, ['axis']).axis ?? 0);
}

/** Applies `f`, which may change only the axes of `x` itself, to each array in it. */
export function mapColumns(x: Nested, f: (column: Column) => Column): Nested {
  if (!(x instanceof StructuredTensor)) return f(x);
  const entries = Object.entries(x.columns).map(([name, column]) => [name, mapColumns(column, f)] as const);
  const columns = Object.fromEntries(entries);
  return structuredOf(columns, x.rank + anchorOf(columns).rank - anchorOf(x.columns).rank);
}

/** The arrays in `x`, at any depth. */
export function columnsIn(x: Nested): Column[] {
  return x instanceof StructuredTensor ? Object.values(x.columns).flatMap(columnsIn) : [x];
}

/** The size of axis 0. */
export function lengthOf(b: Builder, x: Column): Extent {
  return x instanceof Tensor ? b.sizes.at(x.operand, 0) : b.sizes.sub(b.sizes.at(x.rowSplits.operand, 0), 1);
}

/** `x` with its axis 1 stored as a ragged one is. */
export function rowsOf(x: Column): RaggedTensor {
  if (x instanceof RaggedTensor) return x;
  const splits = build((b) => evenSplits(b, b.sizes.at(x.operand, 0), b.sizes.at(x.operand, 1)));
  return raggedOf(mergeWithNext(x, 0), splits);
}

/** `x` with its axis 0 cut into these sizes. If `x` is ragged, the new axes are stored as ragged ones. */
export function splitFirstAxis(x: Column, sizesOf: (b: Builder) => readonly Extent[], rank: number): Column {
  if (x instanceof Tensor)
    return build((b) => b.reshape(x.operand, [...sizesOf(b), ...b.sizes.of(x.operand).slice(1)]));
  const splitsOf = (b: Builder, axis: number): Operand => {
    const sizes = sizesOf(b);
    return evenSplits(b, b.sizes.product(sizes.slice(0, axis)), sizes[axis]);
  };
  let rows = x;
  for (let axis = rank - 1; axis > 0; axis--)
    rows = raggedOf(
      rows,
      build((b) => splitsOf(b, axis)),
    );
  return rows;
}

function mergeWithNext(x: Column, axis: number): Column {
  if (x instanceof Tensor) {
    return build((b) => {
      const sizes = b.sizes.of(x.operand);
      return b.reshape(x.operand, sizes.toSpliced(axis, 2, b.sizes.mul(sizes[axis], sizes[axis + 1])));
    });
  }
  if (axis === 0) return x.values;
  if (axis > 1) return raggedOf(mergeWithNext(x.values, axis - 1), x.rowSplits);
  const inner = rowsOf(x.values);
  return raggedOf(
    inner.values,
    build((b) => b.gather(inner.rowSplits.operand, x.rowSplits.operand)),
  );
}

/**
 * Joins the axes from `first` to `last` into one.
 * @example mergeAxes(ragged([[[1], [2, 3]], [[4]]]), 1, 2); // [[1, 2, 3], [4]]
 */
export function mergeAxes<X extends Nested>(x: X, first: number, last: number): Reshaped<X>;
export function mergeAxes(x: Nested, first: number, last: number): Nested {
  const [from, to] = [axisOf(x, first), axisOf(x, last)];
  if (from > to) throw invalid(`axis ${first} comes after axis ${last}`);
  let merged = x;
  for (let axis = from; axis < to; axis++) merged = mapColumns(merged, (column) => mergeWithNext(column, from));
  return merged;
}

function insertAxis(x: Column, axis: number): Column {
  if (x instanceof Tensor) return build((b) => b.expandDims(x.operand, axis));
  if (axis > 1) return raggedOf(insertAxis(x.values, axis - 1), x.rowSplits);
  return splitFirstAxis(x, (b) => [lengthOf(b, x)].toSpliced(axis, 0, 1), 2);
}

/** Inserts an axis of size 1, which becomes axis `axis` of the result. */
export function expandDims<X extends Nested>(x: X, axis: number): X;
export function expandDims(x: Nested, axis: number): Nested {
  const at = axisOf(x, axis, 1);
  return mapColumns(x, (column) => insertAxis(column, at));
}
