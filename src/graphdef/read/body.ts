import { invalid, type TracegraphError } from '../../graph/errors.js';
import { didYouMean } from '../../graph/suggest.js';
import type { NodeDef } from '../generated/graph_pb.js';

/** One of a node's inputs. */
export interface Reference {
  readonly node: string;
  /** In a function, `index` counts within this output port. */
  readonly port?: string;
  readonly index: number;
  /** It only waits for the node. */
  readonly isControl: boolean;
}

export function parseReference(text: string): Reference {
  if (text.startsWith('^')) return { node: text.slice(1), index: 0, isControl: true };
  const match = text.includes(':') ? /^([^:]+)(?::([A-Za-z_]\w*))?(?::(\d+))?$/.exec(text) : null;
  return { node: match?.[1] ?? text, port: match?.[2], index: Number(match?.[3] ?? 0), isControl: false };
}

/** The one spelling of a tensor that all references to it share. */
export function tensorKey({ node, port, index }: Reference): string {
  if (port !== undefined) return `${node}:${port}:${index}`;
  return index === 0 ? node : `${node}:${index}`;
}

export const dataInputs = (node: NodeDef): string[] => node.input.filter((input) => !input.startsWith('^'));
export const controlInputs = (node: NodeDef): string[] => node.input.filter((input) => input.startsWith('^'));

export function malformed(problem: string, node: NodeDef): TracegraphError {
  return invalid(problem, { at: { node: node.name } });
}

/** A node that reads a tensor, and which of its inputs that is. */
export interface Use {
  readonly reference: Reference;
  readonly consumer: NodeDef;
  readonly position: number;
}

/** The keys of the tensors that come from elsewhere than their nodes. */
export interface Cuts {
  has(key: string): boolean;
}

/** The nodes of a graph or of a function. */
export class Body {
  readonly nodes = new Map<string, NodeDef>();
  #uses: Map<string, Use[]> | undefined;

  constructor(nodes: Iterable<NodeDef>) {
    for (const node of nodes) {
      if (this.nodes.has(node.name)) throw malformed(`two nodes are named ${JSON.stringify(node.name)}`, node);
      this.nodes.set(node.name, node);
    }
  }

  /** Everything that reads or waits for a node. */
  usesOf(name: string): readonly Use[] {
    if (!this.#uses) {
      const uses = new Map<string, Use[]>();
      for (const consumer of this.nodes.values()) {
        consumer.input.forEach((input, position) => {
          const reference = parseReference(input);
          if (!uses.has(reference.node)) uses.set(reference.node, []);
          uses.get(reference.node)?.push({ reference, consumer, position });
        });
      }
      this.#uses = uses;
    }
    return this.#uses.get(name) ?? [];
  }

  /** The key of the tensor that an input is, behind any `Identity` nodes. */
  origin(input: string, cuts?: Cuts): string {
    let reference = parseReference(input);
    for (let steps = this.nodes.size; steps > 0 && !cuts?.has(tensorKey(reference)); steps--) {
      const node = this.nodes.get(reference.node);
      if (node?.op !== 'Identity' || dataInputs(node).length !== 1) break;
      reference = parseReference(dataInputs(node)[0]);
    }
    return tensorKey(reference);
  }

  /** The nodes that `roots` need, in the order of the file. */
  needed(roots: readonly string[], cuts: Cuts): NodeDef[] {
    const needed = new Set(roots.flatMap((root) => this.#producer(root, cuts) ?? []));
    for (const node of needed) {
      for (const input of node.input) needed.add(this.#producer(input, cuts, node) ?? node);
    }
    return [...this.nodes.values()].filter((node) => needed.has(node));
  }

  /** The nodes that `roots` need, each after its inputs, and otherwise in the order of the file. */
  dependencies(roots: readonly string[], cuts: Cuts): NodeDef[] {
    return this.#sort(this.needed(roots, cuts), cuts);
  }

  #sort(nodes: readonly NodeDef[], cuts: Cuts): NodeDef[] {
    const order: NodeDef[] = [];
    const isFinished = new Map<NodeDef, boolean>();
    const path: { node: NodeDef; next: number }[] = [];
    const enter = (node: NodeDef | undefined): void => {
      if (!node || isFinished.get(node)) return;
      if (isFinished.has(node)) throw cycle(path.slice(path.findIndex((step) => step.node === node)));
      isFinished.set(node, false);
      path.push({ node, next: 0 });
    };
    for (const root of nodes) {
      enter(root);
      for (let step = path.at(-1); step; step = path.at(-1)) {
        if (step.next < step.node.input.length) {
          enter(this.#producer(step.node.input[step.next++], cuts));
        } else {
          isFinished.set(step.node, true);
          order.push(step.node);
          path.pop();
        }
      }
    }
    return order;
  }

  #producer(input: string, cuts: Cuts, consumer?: NodeDef): NodeDef | undefined {
    const reference = parseReference(input);
    if (cuts.has(tensorKey(reference))) return undefined;
    const node = this.nodes.get(reference.node);
    if (node) return node;
    const reader = consumer ? JSON.stringify(consumer.name) : 'an output';
    throw invalid(`${reader} reads ${JSON.stringify(reference.node)}, but there is no such node`, {
      at: consumer ? { node: consumer.name } : null,
      hint: didYouMean(reference.node, this.nodes.keys()),
    });
  }
}

function cycle(steps: readonly { node: NodeDef }[]): TracegraphError {
  const names = steps.map(({ node }) => JSON.stringify(node.name));
  const shown = names.length > 8 ? [...names.slice(0, 7), '…'] : names;
  return malformed(`the graph has a cycle: ${[...shown, names[0]].join(' reads ')}`, steps[0].node);
}
