import { type Attrs, subgraphsOf } from './attrs.js';
import type { Graph } from './graph.js';
import type { Op } from './op.js';

const verdicts = new WeakMap<Graph, boolean>();

/** Whether one use of an op prints, itself or in a subgraph. Such a node runs even if nothing reads its outputs. */
export function prints(op: Op, attrs: Attrs): boolean {
  return op.prints === true || subgraphsOf(attrs).some(holdsPrint);
}

export function holdsPrint(graph: Graph): boolean {
  const verdict = verdicts.get(graph) ?? graph.nodes.some(({ definition, attrs }) => prints(definition, attrs));
  verdicts.set(graph, verdict);
  return verdict;
}
