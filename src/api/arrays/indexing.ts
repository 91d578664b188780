import type { Builder } from '../../graph/builder.js';
import { coerce } from '../../graph/coerce.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import { formatType, normalizeAxis } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { indexDepth, moveAxes } from '../../ops/arrays/indexing.js';
import { build, operandOf, type SizeLike, type TensorLike, toInput } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { indicesOf } from './arguments.js';
import type { AxisOption } from './shaping.js';

/** An integer tensor, one index, or nested lists of them. */
export type IndicesLike = SizeLike | readonly IndicesLike[];

export interface GatherOptions {
  /** By default the first after the batch axes. */
  readonly axis?: number;
  /** How many leading axes `x` and the indices share, each of whose entries gathers on its own. */
  readonly batchDims?: number;
}

/**
 * The entries of `x` at `indices` along an axis, which is replaced by the axes of the indices.
 * @example gather(embeddings, tokens); // [vocabulary, depth] at [batch, length] gives [batch, length, depth]
 * @throws If an index is negative or too large.
 */
export function gather(x: Tensor, indices: IndicesLike, options: GatherOptions = {}): Tensor {
  const { batchDims = 0, axis } = checkOptions('gather', options, ['axis', 'batchDims']);
  return build((b) => {
    const at = indicesOf(b, indices);
    const first = batchDims < 0 ? batchDims + at.rank : batchDims;
    return b.op('GatherV2', [operandOf(x), at, axis ?? first], { batch_dims: batchDims });
  });
}

/**
 * The parts of `x` that `indices` name. Their last axis holds a position for each of the leading axes of `x`.
 * @example gatherNd(matrix, [[0, 1], [2, 0]]); // [matrix[0][1], matrix[2][0]]
 * @throws If an index is negative or too large.
 */
export function gatherNd(x: Tensor, indices: IndicesLike): Tensor {
  return build((b) => b.op('GatherNd', [operandOf(x), indicesOf(b, indices)]));
}

/**
 * Picks from each line of `x` along an axis (by default the last) by the matching line of `indices`, which has the
 * same rank. On the other axes, a size that is known to be 1 broadcasts.
 * @example takeAlongAxis(logits, expandDims(labels, -1)); // each example's logit for its label
 */
export function takeAlongAxis(x: Tensor, indices: IndicesLike, options: { readonly axis?: number } = {}): Tensor {
  const source = operandOf(x);
  const axis = normalizeAxis(checkOptions('takeAlongAxis', options, ['axis']).axis ?? -1, source.rank);
  return build((b) => {
    const at = indicesOf(b, indices);
    if (at.rank !== source.rank)
      throw invalid(`takeAlongAxis needs equal ranks, but got ${formatType(source)} and ${formatType(at)}`);
    const last = source.rank - 1;
    const linesOf = (own: Operand, other: Operand): Operand => {
      const isStretched = (i: number): boolean => i !== axis && own.dims[i] === 1 && other.dims[i] !== 1;
      if (!own.dims.some((_, i) => isStretched(i))) return b.moveAxis(own, axis, last);
      const sizes = own.dims.map((_, i) => b.sizes.at(isStretched(i) ? other : own, i));
      return b.moveAxis(b.broadcastTo(own, sizes), axis, last);
    };
    const taken = b.op('GatherV2', [linesOf(source, at), linesOf(at, source), last], { batch_dims: last });
    return b.moveAxis(taken, last, axis);
  });
}

const SCATTERS = {
  set: 'TensorScatterUpdate',
  add: 'TensorScatterAdd',
  min: 'TensorScatterMin',
  max: 'TensorScatterMax',
};

export interface ScatterOptions {
  /** How an update meets what is there. By default `set`, where on the CPU the last of repeated indices wins. */
  readonly combine?: 'set' | 'add' | 'min' | 'max';
}

function scatterOp(combine: ScatterOptions['combine'] = 'set'): string {
  if (Object.hasOwn(SCATTERS, combine)) return SCATTERS[combine];
  throw invalid(`combine must be one of ${Object.keys(SCATTERS).join(', ')}, not ${combine}`);
}

/** A scalar stands for every update. */
function updatesOf(b: Builder, updates: TensorLike, x: Operand, shape: () => readonly Extent[]): Operand {
  const given = coerce(b, toInput(updates), x.dtype);
  return given.rank === 0 ? b.broadcastTo(given, shape()) : given;
}

/**
 * `x` with `updates` written where `gather` would read. They have the shape that it would give, or are one scalar.
 * @example scatter(zeros([3]), [2, 0, 2], 1, { combine: 'add' }); // [1, 0, 2]
 * @throws If an index is negative or too large.
 */
export function scatter(
  x: Tensor,
  indices: IndicesLike,
  updates: TensorLike,
  options: ScatterOptions & AxisOption = {},
): Tensor {
  const given = checkOptions('scatter', options, ['axis', 'combine']);
  const target = operandOf(x);
  const axis = normalizeAxis(given.axis ?? 0, target.rank);
  return build((b) => {
    const at = indicesOf(b, indices);
    const values = updatesOf(b, updates, target, () => b.sizes.of(target).toSpliced(axis, 1, ...b.sizes.of(at)));
    const rank = target.rank - 1 + at.rank;
    if (values.rank !== rank) throw invalid(`scatter needs updates of rank ${rank}, not a ${formatType(values)}`);
    const inputs = [b.moveAxis(target, axis, 0), b.expandDims(at, -1), moveAxes(b, values, axis, at.rank, 0)];
    return b.moveAxis(b.op(scatterOp(given.combine), inputs), 0, axis);
  });
}

/**
 * `x` with `updates` written where `gatherNd` would read. They have the shape that it would give, or are one scalar.
 * @example scatterNd(zeros([2, 2]), [[0, 1], [1, 0]], tensor([5, 7])); // [[0, 5], [7, 0]]
 * @throws If an index is negative or too large.
 */
export function scatterNd(x: Tensor, indices: IndicesLike, updates: TensorLike, options: ScatterOptions = {}): Tensor {
  const op = scatterOp(checkOptions('scatterNd', options, ['combine']).combine);
  const target = operandOf(x);
  return build((b) => {
    const at = indicesOf(b, indices);
    const shape = (): Extent[] => [...b.sizes.of(at).slice(0, -1), ...b.sizes.of(target).slice(indexDepth(at))];
    return b.op(op, [target, at, updatesOf(b, updates, target, shape)]);
  });
}
