import { TracegraphError } from '../graph/errors.js';
import type { Graph, Node } from '../graph/graph.js';
import { GraphBuilder } from '../graph/graph-builder.js';
import type { Op, OpTable } from '../graph/op.js';
import { type Facts, type Operand, TypedOperand } from '../graph/operand.js';
import { replay } from '../graph/replay.js';
import { type Dim, elementCount, isKnown, isStatic, provablyEqual } from '../graph/shape.js';
import * as ops from '../ops/all.js';
import { ADDITIONS, argumentsOf, fitsWithin, producedBy } from './patterns.js';
import { on, type Rule, rewrite } from './rewrite.js';

const { BroadcastTo, ConcatV2, ExpandDims, Fill, Pack, Reshape, Squeeze, Unpack } = ops;

/** What inference knows of the inputs of each node once each unknown size of the graph's inputs has a symbol. */
function withSymbolicSizes(graph: Graph, table: OpTable): ReadonlyMap<Node, readonly Facts[]> {
  const facts = new Map<Node, readonly Facts[]>();
  const args = graph.parameters.map(({ dtype, shape, name }) => {
    return new TypedOperand({ dtype, shape: shape?.map((dim, axis) => dim ?? `${name}\0${axis}`) ?? null });
  });
  try {
    replay(new GraphBuilder(graph.name, table).inference, graph, args, (b, node, inputs) => {
      facts.set(node, inputs);
      return b.copy(node, inputs);
    });
  } catch (error) {
    // The graph is bound to fail, which it is left to do when it runs.
    if (!(error instanceof TracegraphError)) throw error;
  }
  return facts;
}

/** The sizes with -1 for their one symbol, if `x` has that symbol alone, and the same count of elements for each of it. */
function withInferredSize(x: Facts, sizes: readonly Dim[]): number[] | undefined {
  const [from, to] = [x.shape ?? [], sizes].map((dims) => ({
    open: dims.filter((dim) => !isKnown(dim)),
    count: elementCount(dims.filter(isKnown)),
  }));
  const isSame = to.open.length === 1 && provablyEqual(from.open, to.open) && from.count === to.count;
  return isSame && to.count > 0 ? sizes.map((dim) => (isKnown(dim) ? dim : -1)) : undefined;
}

/** Replaces the ops that measure a batch, only to reshape it, by a constant: `[batch, 7, 7]` is `[-1, 7, 7]`. */
export const foldShapes = rewrite('fold-shapes', (graph, context) => {
  let facts: ReadonlyMap<Node, readonly Facts[]> | undefined;
  return [
    on(Reshape, ({ node, inputs: [x, shape] }, b) => {
      if (shape.literal) return undefined;
      facts ??= withSymbolicSizes(graph, context.ops);
      const [known, target] = facts.get(node) ?? [];
      const sizes = target?.elements && withInferredSize(known, target.elements);
      return sizes && b.reshape(x, sizes);
    }),
  ];
});

/** These change nothing if their result has the shape of their first input. */
const RESIZING = [Reshape, Squeeze, BroadcastTo, ops.Slice, ops.Pad, ops.PadV2, ops.Tile, ops.EnsureShape];
const REDUCING = [ops.Sum, ops.Mean, ops.Prod, ops.Max, ops.Min];
const BROADCASTING = [
  ...[...ADDITIONS, ops.Sub, ops.Mul, ops.RealDiv, ops.Maximum, ops.Minimum, ops.SelectV2],
  ...[ops.Equal, ops.NotEqual, ops.Less, ops.LessEqual, ops.Greater, ops.GreaterEqual, ops.Neg, ops.Cast],
] as readonly Op<unknown>[];

/** An elementwise op broadcasts by itself, so it can work on what was stretched for it, and do less. */
const postponeBroadcast: Rule<unknown> = ({ node, inputs }, b) => {
  const [{ shape }] = node.outputs;
  const sources = inputs.map((x) => {
    const source = argumentsOf(x, BroadcastTo)[0] ?? argumentsOf(x, Fill)[1];
    return source && fitsWithin(source.shape, x.shape) && provablyEqual(x.shape, shape) ? source : x;
  });
  const stretched = inputs.find((x, i) => x !== sources[i]);
  if (!stretched || !sources.every((source) => fitsWithin(source.shape, shape))) return undefined;
  const [y] = b.copy(node, sources);
  const sizes = argumentsOf(stretched, BroadcastTo)[1] ?? argumentsOf(stretched, Fill)[0];
  return provablyEqual(y.shape, shape) ? y : b.broadcastTo(y, sizes as Operand);
};

/** Drops the ops that only move elements about, where they move nothing or one of them does for two. */
export const simplifyShapes = rewrite('simplify-shapes', [
  on<unknown>(RESIZING, ({ node, inputs: [x, ...others] }) =>
    provablyEqual(x.shape, node.outputs[0].shape) && others.every(({ literal }) => literal) ? x : undefined,
  ),
  on<unknown>([Reshape, ExpandDims, Squeeze], ({ node, inputs: [between, sizes] }, b) => {
    const [x] = argumentsOf(between, [Reshape, ExpandDims, Squeeze]);
    const [{ shape }] = node.outputs;
    if (!x) return undefined;
    if (isStatic(x.shape) && isStatic(between.shape) && isStatic(shape)) return b.reshape(x, shape);
    // With unknown sizes only `ExpandDims` is sure not to have failed.
    return node.op === Reshape.name && producedBy(between, ExpandDims) ? b.reshape(x, sizes) : undefined;
  }),
  on<unknown>(REDUCING, ({ node, inputs: [x, axes] }) => {
    // Even a sum of one term turns -0 into 0, so only a reduction over no axes is nothing.
    return axes.knownInts?.length === 0 && node.outputs[0].dtype === x.dtype ? x : undefined;
  }),
  on(ConcatV2, ({ inputs }) => (inputs.length === 2 && inputs[1].literal ? inputs[0] : undefined)),
  on(Unpack, ({ inputs: [x], attrs: { axis, num } }) => {
    const stack = producedBy(x, Pack);
    const isUndone = stack?.attrs.axis === axis && stack.inputs.length === num;
    return isUndone && stack.inputs.every(({ shape }) => provablyEqual(shape, stack.inputs[0].shape))
      ? stack.inputs
      : undefined;
  }),
  on(BROADCASTING, postponeBroadcast),
]);
