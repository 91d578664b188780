import { subgraphsOf } from '../graph/attrs.js';
import { unimplemented } from '../graph/errors.js';
import type { Graph, Node } from '../graph/graph.js';

/** The nodes, in subgraphs too, whose ops were read from a file and not understood. */
export function opaqueNodes(graph: Graph): Node[] {
  return graph.nodes.flatMap((node) =>
    node.definition.opaque ? [node] : subgraphsOf(node.attrs).flatMap(opaqueNodes),
  );
}

/** Throws if the graph holds unknown ops, naming all of them, and the tensors to feed in order to do without them. */
export function checkSupported(graph: Graph): void {
  const opaque = opaqueNodes(graph);
  if (opaque.length === 0) return;
  const ops = [...new Set(opaque.map(({ op }) => op))].sort();
  const read = graph.nodes.flatMap((node) => (node.definition.opaque ? [] : node.inputs));
  const cuts = new Set(read.filter(({ node }) => node?.definition.opaque).map(({ name }) => JSON.stringify(name)));
  throw unimplemented(`these ops are not supported: ${ops.join(', ')}`, {
    at: opaque[0].location ?? null,
    hint:
      cuts.size > 0
        ? `to feed their results instead, name these as inputs: ${[...cuts].slice(0, 20).join(', ')}`
        : undefined,
  });
}
