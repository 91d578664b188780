import { subgraphsOf } from '../graph/attrs.js';
import { withoutDeadNodes } from '../graph/replay.js';
import type { Pass } from './pass.js';
import { rewrite } from './rewrite.js';

const pruneSubgraphs = rewrite('prune', []);

/** Drops the nodes that no output needs. Inputs stay, used or not. */
export const prune: Pass = {
  name: 'prune',
  settles: true,
  run(graph, context) {
    const live = withoutDeadNodes(graph);
    return live.nodes.some(({ attrs }) => subgraphsOf(attrs).length > 0) ? pruneSubgraphs.run(live, context) : live;
  },
};
