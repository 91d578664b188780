import { describeNode, type Graph, type Node, type PassReport } from '../../src/index.js';
import type { Change } from './items.js';

/** One node, followed through the graphs that the passes make. */
export interface Life {
  readonly identity: number;
  readonly changes: Change[];
}

/** Works out what each pass did to each node, by comparing the graphs before and after it. */
export class History {
  #graph: Graph;
  #count = 0;
  /** The nodes of the first graph. */
  readonly before: ReadonlyMap<Node, Life>;
  /** The nodes of the latest one. */
  after: ReadonlyMap<Node, Life>;

  constructor(graph: Graph) {
    this.#graph = graph;
    this.before = this.after = new Map(nodesWithin(graph).map((node) => [node, this.#begin([])]));
  }

  readonly onPass = ({ pass, graph }: PassReport): void => {
    if (graph === this.#graph) return;
    const originalOf = matcher(this.after.keys());
    const lifeOf = (node: Node): Life => {
      const original = originalOf(node);
      const life = original && this.after.get(original);
      if (!life) return this.#begin([{ verb: 'made', pass }]);
      const isNews = contentOf(original) !== contentOf(node) && !life.changes.some((change) => change.pass === pass);
      if (isNews) life.changes.push({ verb: 'changed', pass });
      return life;
    };
    const lives = new Map(nodesWithin(graph).map((node) => [node, lifeOf(node)]));
    const ended = new Set(this.after.values());
    for (const life of lives.values()) ended.delete(life);
    for (const { changes } of ended) changes.push({ verb: 'removed', pass });
    this.#graph = graph;
    this.after = lives;
  };

  #begin(changes: Change[]): Life {
    return { identity: this.#count++, changes };
  }
}

function nodesWithin(graph: Graph): Node[] {
  // The loop also meets the graphs that it adds.
  const graphs = new Set([graph]);
  for (const { nodes } of graphs) {
    const subgraphs = nodes.flatMap((node) => (node.op === 'Const' ? [] : Object.values(describeNode(node).subgraphs)));
    for (const subgraph of subgraphs) graphs.add(subgraph);
  }
  return [...graphs].flatMap(({ nodes }) => nodes);
}

/** A pass that merely copies a node may renumber its name, but keeps this very object. */
const contentOf = (node: Node): object => node.outputs[0]?.literal ?? node.attrs;

/** Finds what a node was copied from; or else the node that had its name, op and location, of which it is a new version. */
function matcher(originals: Iterable<Node>): (node: Node) => Node | undefined {
  const byContent = new Map<object, Map<string, Node>>();
  const byLabel = new Map<string, Node>();
  const labelOf = ({ op, name }: Node): string => `${op} ${name}`;
  for (const node of originals) {
    const copies = byContent.get(contentOf(node)) ?? new Map();
    byContent.set(contentOf(node), copies.set(node.name, node));
    byLabel.set(labelOf(node), node);
  }
  return (node) => {
    // A function that was inlined twice left nodes that differ in name alone.
    const copies = byContent.get(contentOf(node));
    if (copies)
      return copies.get(node.name) ?? copies.get(node.name.replace(/_\d+$/, '')) ?? copies.values().next().value;
    const namesake = byLabel.get(labelOf(node));
    return namesake?.location === node.location ? namesake : undefined;
  };
}
