import type { Builder } from '../graph/builder.js';
import { isFloat } from '../graph/dtype.js';
import { Value } from '../graph/graph.js';
import type { Operand } from '../graph/operand.js';
import { axesBetween, isStatic, normalizeAxis } from '../graph/shape.js';
import { BatchMatMulV2, ConcatV2, MatMul, Pad, PadV2, Transpose } from '../ops/all.js';
import { argumentsOf } from './patterns.js';
import { type Match, on, type Rule, rewrite } from './rewrite.js';

interface Transposed {
  readonly source: Operand;
  readonly order: readonly number[];
}

function transposed(x: Operand): Transposed | undefined {
  const [source, permutation] = argumentsOf(x, Transpose);
  const axes = permutation?.knownInts;
  return source?.shape && axes ? { source, order: axes.map((axis) => normalizeAxis(axis, axes.length)) } : undefined;
}

const inverse = (order: readonly number[]): number[] => order.map((_, axis) => order.indexOf(axis));
const isAscending = (axes: readonly number[]): boolean => axes.every((axis, i) => i === 0 || axes[i - 1] < axis);

/** The operands as they were before the one transpose that all of them but the constants went through, for this node alone. */
function beforeTranspose(
  b: Builder,
  operands: readonly Operand[],
  { isShared }: Pick<Match, 'isShared'>,
): { sources: Operand[]; order: readonly number[] } | undefined {
  const varying = operands.filter((x) => !x.literal);
  const order = varying[0] && transposed(varying[0])?.order;
  if (!order || !varying.every((x) => String(transposed(x)?.order) === String(order))) return undefined;
  if (varying.every(isShared) || operands.some((x) => x.rank > order.length)) return undefined;
  const sources = operands.map((x) => {
    if (!x.literal) return (transposed(x) as Transposed).source;
    if (x.rank === 0) return x;
    const aligned = b.reshape(x, [...new Array(order.length - x.rank).fill(1), ...x.staticShape]);
    return b.transpose(aligned, inverse(order));
  });
  return { sources, order };
}

const sinkBelowElementwise: Rule = (match, b) => {
  const { node, inputs } = match;
  const isPlain = node.definition.elementwise && !node.definition.effect && inputs.some((x) => x instanceof Value);
  const before = isPlain ? beforeTranspose(b, inputs, match) : undefined;
  return before && b.copy(node, before.sources).map((y) => b.transpose(y, before.order));
};

/** A product takes a factor whose last two axes are swapped at no cost. */
function absorbInto(flags: readonly [string, string]): Rule {
  return ({ node, inputs, attrs }, b) => {
    const sources = inputs.map((x) => {
      const { source, order = [] } = transposed(x) ?? {};
      const swap = [...axesBetween(0, order.length - 2), order.length - 1, order.length - 2];
      return source && isFloat(x.dtype) && String(order) === String(swap) ? source : x;
    });
    if (sources.every((source, i) => source === inputs[i])) return undefined;
    const flipped = flags.map((flag, i) => [flag, attrs[flag] !== (sources[i] !== inputs[i])]);
    return b.copy(node, sources, { ...attrs, ...Object.fromEntries(flipped) });
  };
}

/** Moves transposes towards the outputs, where those that change a layout and change it back meet and cancel. */
export const moveTransposes = rewrite('move-transposes', [
  on(Transpose, ({ node, inputs: [x, permutation] }, b) => {
    const order = x.shape && permutation.knownInts?.map((axis) => normalizeAxis(axis, x.rank));
    if (!order) return undefined;
    const inner = transposed(x);
    if (inner)
      return b.transpose(
        inner.source,
        order.map((axis) => inner.order[axis]),
      );
    if (isAscending(order)) return x;
    const [{ shape }] = node.outputs;
    return isStatic(shape) && isAscending(order.filter((axis) => x.dims[axis] !== 1)) ? b.reshape(x, shape) : undefined;
  }),
  sinkBelowElementwise,
  on(ConcatV2, (match, b) => {
    const [parts, axis] = [match.inputs.slice(0, -1), match.inputs.at(-1)?.knownInts?.[0]];
    const before = axis === undefined ? undefined : beforeTranspose(b, parts, match);
    return before && b.transpose(b.concat(before.sources, before.order.at(axis as number) as number), before.order);
  }),
  on<unknown>([Pad, PadV2], (match, b) => {
    const [x, paddings, ...fill] = match.inputs;
    const before = paddings.literal && beforeTranspose(b, [x], match);
    if (!before) return undefined;
    const [padded] = b.copy(match.node, [before.sources[0], b.gather(paddings, inverse(before.order)), ...fill]);
    return b.transpose(padded, before.order);
  }),
  on(MatMul, absorbInto(['transpose_a', 'transpose_b'])),
  on(BatchMatMulV2, absorbInto(['adj_x', 'adj_y'])),
]);
