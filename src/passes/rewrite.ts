import { type Attrs, mapSubgraphs } from '../graph/attrs.js';
import type { Builder } from '../graph/builder.js';
import { type Graph, type Node, Value } from '../graph/graph.js';
import { asList, type Op } from '../graph/op.js';
import type { Operand } from '../graph/operand.js';
import { rebuild, withoutDeadNodes } from '../graph/replay.js';
import type { Pass, PassContext } from './pass.js';

/** A node as a rule meets it. Its inputs and its subgraphs have been rewritten already. */
export interface Match<A = Attrs> {
  /** The node in the graph that the pass was given. */
  readonly node: Node;
  readonly inputs: readonly Operand[];
  readonly attrs: A;
}

/** Returns what replaces a node's outputs, or `undefined` to leave the node to the next rule. */
export type Rule<A = Attrs> = (
  match: Match<A>,
  b: Builder,
  context: PassContext,
) => Operand | readonly Operand[] | undefined;

/** A rule for the nodes of one op. */
export function on<A>(op: Op<A>, rule: Rule<A>): Rule {
  return (match, b, context) => (match.node.op === op.name ? rule(match as Match<A>, b, context) : undefined);
}

/** The node that makes an operand, if its op is `op`. */
export function producedBy<A>(operand: Operand, op: Op<A>): (Node & { readonly attrs: A }) | undefined {
  return operand instanceof Value && operand.node?.op === op.name ? (operand.node as Node & { attrs: A }) : undefined;
}

/**
 * A pass that offers each node, in order and in subgraphs too, to each rule, and then drops what is no longer used.
 * Rules that keep notes are given as a function, which is called afresh for each graph.
 */
export function rewrite(name: string, rules: readonly Rule[] | ((graph: Graph) => readonly Rule[])): Pass {
  const run = (graph: Graph, context: PassContext): Graph => {
    const active = typeof rules === 'function' ? rules(graph) : rules;
    const rewritten = rebuild(graph, context.ops, (b, node, inputs) => {
      const match = { node, inputs, attrs: mapSubgraphs(node.attrs, (subgraph) => run(subgraph, context)) };
      for (const rule of active) {
        const replacement = rule(match, b, context);
        if (replacement) return asList(replacement);
      }
      return b.copy(node, inputs, match.attrs);
    });
    return withoutDeadNodes(rewritten);
  };
  return { name, run };
}
