import { type Attrs, mapSubgraphs } from '../graph/attrs.js';
import type { Graph } from '../graph/graph.js';
import type { Application, OpTable } from '../graph/op.js';
import { holdsPrint } from '../graph/prints.js';
import { rebuild, withoutDeadNodes } from '../graph/replay.js';

/** A derivative computes its node's branches and bodies again, and they have done their printing already. */
export function quietened(application: Application, ops: OpTable): Application {
  const attrs = quietAttrs(application.attrs, ops);
  return attrs === application.attrs ? application : { ...application, attrs };
}

/** A custom gradient's own rule has yet to run. */
const quietAttrs = (attrs: Attrs, ops: OpTable): Attrs =>
  mapSubgraphs(attrs, (graph) => (graph === attrs.backward ? graph : quietGraph(graph, ops)));

function quietGraph(graph: Graph, ops: OpTable): Graph {
  if (!holdsPrint(graph)) return graph;
  const quiet = rebuild(graph, ops, (b, node, inputs) =>
    node.definition.prints ? inputs : b.copy(node, inputs, quietAttrs(node.attrs, ops)),
  );
  return withoutDeadNodes(quiet);
}
