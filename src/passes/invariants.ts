import type { Builder } from '../graph/builder.js';
import { isInexact } from '../graph/dtype.js';
import { Graph, type Node, type Value } from '../graph/graph.js';
import { GraphBuilder } from '../graph/graph-builder.js';
import type { Operand } from '../graph/operand.js';
import { replay } from '../graph/replay.js';
import { isStatic } from '../graph/shape.js';
import { Loop } from '../ops/control/loop.js';
import { on, rewrite } from './rewrite.js';

/** Once inference has accepted their shapes and their constants, these ops have no way left to fail. */
const TOTAL = new Set(
  `AddV2 Sub Mul Neg Cast Maximum Minimum Less LessEqual Greater GreaterEqual Equal NotEqual SelectV2 LogicalNot
   LogicalAnd LogicalOr BitwiseAnd BitwiseOr BitwiseXor RightShift LeftShift MatMul BatchMatMulV2 BiasAdd Pack Unpack
   Squeeze ZerosLike OnesLike Softmax`.split(/\s+/),
);
const TOTAL_GIVEN_CONSTANTS = new Set(
  'Transpose Reshape ExpandDims BroadcastTo Slice StridedSlice Sum Mean Max Min Prod ReverseV2 Tile Pad'.split(' '),
);

/** A loop may run no times, so only what cannot fail may be computed before it. */
function cannotFail({ op, definition, inputs }: Node): boolean {
  if (definition.effect || definition.opaque) return false;
  if (op === 'Const' || op === 'Shape') return true;
  const isUnary = inputs.filter(({ shape }) => shape?.length !== 0).length <= 1;
  const isChecked = inputs.every(({ shape }) => isStatic(shape));
  if (definition.elementwise && (TOTAL.has(op) || inputs.every(({ dtype }) => isInexact(dtype)))) {
    return isChecked || isUnary;
  }
  return isChecked && (TOTAL.has(op) || (TOTAL_GIVEN_CONSTANTS.has(op) && inputs.slice(1).every((x) => x.literal)));
}

/** The values that a body computes from its last `captured` parameters alone, and that the rest of it reads. */
function invariantsOf(body: Graph, captured: number): { nodes: Node[]; wanted: Value[] } {
  const fixed = new Set(body.parameters.slice(body.parameters.length - captured));
  const read = new Set(body.results.map(({ value }) => value));
  const nodes = body.nodes.filter((node) => {
    const isInvariant = node.inputs.every((input) => fixed.has(input)) && cannotFail(node);
    for (const value of isInvariant ? node.outputs : node.inputs) (isInvariant ? fixed : read).add(value);
    return isInvariant;
  });
  return { nodes, wanted: [...read].filter((value) => fixed.has(value) && value.node && !value.literal) };
}

/** The block with further parameters at the end, which stand for the `replaced` values if it has them. */
function taking(b: Builder, block: Graph, replaced: readonly Value[]): Graph {
  const inner = new GraphBuilder(block.name, b.ops);
  const args = block.parameters.map((parameter) => inner.parameter(parameter.name, parameter));
  const standIns = new Map(replaced.map((value) => [value, inner.parameter('invariant', value)]));
  const results = replay(inner, block, args, (_, node, inputs) =>
    inner.copy(node, inputs).map((output, i) => standIns.get(node.outputs[i]) ?? output),
  );
  return inner.finish(block.results.map(({ name }, i) => [name, results[i]]));
}

/** Computes once, before a loop, what its body would compute alike in every iteration. */
export const hoistInvariants = rewrite('hoist-invariants', [
  on(Loop, ({ node, inputs, attrs }, b) => {
    const { test, body } = attrs;
    const { nodes, wanted } = invariantsOf(body, inputs.length - 1 - attrs.carried - attrs.scanned);
    if (wanted.length === 0) return undefined;
    const results = wanted.map((value) => ({ name: value.name, value }));
    const hoisted: Operand[] = replay(b, new Graph(body.name, body.parameters, nodes, results), inputs.slice(1));
    const blocks = { test: taking(b, test, wanted), body: taking(b, body, wanted) };
    return b.execute(node.definition, [...inputs, ...hoisted], { ...attrs, ...blocks });
  }),
]);
