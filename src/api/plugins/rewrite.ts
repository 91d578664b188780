import type { Attrs } from '../../graph/attrs.js';
import { invalid } from '../../graph/errors.js';
import { type Graph, Value } from '../../graph/graph.js';
import { Literal } from '../../graph/literal.js';
import { compatibleShapes, formatType } from '../../graph/shape.js';
import { type Rule, rewriteOnce } from '../../passes/rewrite.js';
import { operandOf } from '../../tracing/apply.js';
import { passContext } from '../../tracing/compiled.js';
import { Tensor } from '../../tracing/tensor.js';
import { checkFunction } from '../../tracing/trace.js';
import { checkGraph } from '../compile.js';
import { runRule, toOutputs, toTensors } from './rules.js';

/** A node as a rule meets it. Its inputs have been rewritten already, and know their dtypes and shapes. */
export interface NodeView {
  readonly name: string;
  readonly op: string;
  readonly inputs: Tensor[];
  readonly attrs: Attrs;
}

/** What a rule can ask about the tensors of the graph. */
export interface GraphProperties {
  /** The node that makes a tensor; nothing for an input of the graph. */
  producer(x: Tensor): NodeView | undefined;
  /** A tensor's value, if it is a constant or inference has worked it out. */
  constant(x: Tensor): Tensor | undefined;
}

const PROPERTIES: GraphProperties = {
  producer(x) {
    const operand = operandOf(x);
    const node = operand instanceof Value ? operand.node : undefined;
    return node && { name: node.name, op: node.op, inputs: toTensors(node.inputs), attrs: node.attrs };
  },
  constant(x) {
    const operand = operandOf(x);
    const literal = operand.literal ?? Literal.fromFacts(operand);
    return literal && new Tensor(literal);
  },
};

/**
 * Offers each node to `rule`, in order and in subgraphs too, then drops what is no longer used. The rule returns what
 * replaces the node's outputs, built with array functions, or nothing to keep the node.
 * @example rewrite(graph, ({ op, inputs: [x] }) => (op === 'Square' ? mul(x, x) : undefined));
 */
export function rewrite(
  graph: Graph,
  rule: (node: NodeView, properties: GraphProperties) => Tensor | readonly Tensor[] | undefined,
): Graph {
  checkGraph('rewrite', graph);
  checkFunction('rewrite', rule);
  const apply: Rule = ({ node, inputs, attrs }, b) =>
    runRule(b, () => {
      const result = rule({ name: node.name, op: node.op, inputs: toTensors(inputs), attrs }, PROPERTIES);
      if (result === undefined) return undefined;
      const outputs = toOutputs(`the rule for ${node.name}`, result, node.outputs);
      if (outputs.every(({ shape }, i) => compatibleShapes(shape, node.outputs[i].shape))) return outputs;
      throw invalid(
        `the rule for ${node.name} returned ${outputs.map(formatType)}, not ${node.outputs.map(formatType)}`,
      );
    });
  return rewriteOnce(graph, [apply], passContext());
}
