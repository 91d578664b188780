import { unimplemented } from '../../graph/errors.js';
import { Names } from '../../graph/names.js';
import { axesBetween } from '../../graph/shape.js';
import type { NodeDef } from '../generated/graph_pb.js';
import { Body, type Cuts, controlInputs, dataInputs, parseReference, type Reference, tensorKey } from './body.js';
import { contractFrames, type Frame, frameEntered, plainOp, regionNode } from './frames.js';

// TensorFlow 1 has no nested graphs. A `Switch` sends its input to one of its outputs, nothing that follows the others
// runs, and a `Merge` takes whichever input arrives. So each node runs under the conditions of the nodes before it.

/** Which outputs of `Switch`es must be taken, and which frames entered, for a node to run. */
export type Conditions = ReadonlySet<string>;
export const ALWAYS: Conditions = new Set();

/** Some `Merge`s that choose by one selector. */
export interface Choice {
  readonly kind: 'choice';
  readonly selector: string;
  /** For each value of the selector: what then holds, and each result as a tensor or as a constant. */
  readonly branches: readonly { readonly condition: string; readonly results: (string | number)[] }[];
}

/** The nodes that some tensors need, with the loops and choices among them made explicit. */
export interface Structure {
  /** The nodes as the file has them. */
  readonly original: Body;
  readonly body: Body;
  /** In dependency order. */
  readonly nodes: readonly NodeDef[];
  /** The nodes that were added, one for each loop and choice. */
  readonly regions: ReadonlyMap<NodeDef, Frame | Choice>;
  /** By the name of a node. One that is not listed always runs. */
  readonly conditions: ReadonlyMap<string, Conditions>;
}

const FLOW_OPS = new Set(['Switch', '_SwitchN', 'Merge', 'Enter', 'Exit']);

export function structureOf(body: Body, roots: readonly string[], given: Cuts): Structure {
  const hasFlow = (nodes: Iterable<NodeDef>): boolean => [...nodes].some((node) => FLOW_OPS.has(plainOp(node)));
  if (!hasFlow(body.nodes.values())) {
    return { original: body, body, nodes: body.dependencies(roots, given), regions: new Map(), conditions: new Map() };
  }
  // A constant whose value is kept elsewhere is still in the branch that its control inputs put it in.
  const cuts: Cuts = { has: (key) => given.has(key) && body.nodes.get(key)?.op !== 'Const' };
  const names = new Names(body.nodes.keys());
  const { nodes, frames } = contractFrames(body, body.needed(roots, cuts), names);
  const flow = new Flow(new Body(nodes), roots, cuts, names, frames);
  const contracted = new Body(flow.body.dependencies(roots, cuts).flatMap((node) => flow.place(node)));
  const regions = new Map<NodeDef, Frame | Choice>([...frames, ...flow.choices]);
  return {
    original: body,
    body: contracted,
    nodes: contracted.dependencies(roots, cuts),
    regions,
    conditions: flow.conditions,
  };
}

/** Most nodes add nothing to the conditions of one of their inputs, and share that set. */
function union(sets: readonly Conditions[]): Conditions {
  const all = new Set(sets.flatMap((set) => [...set]));
  return sets.find(({ size }) => size === all.size) ?? all;
}

const without = (conditions: Conditions, dropped: readonly string[]): Conditions =>
  new Set([...conditions].filter((condition) => !dropped.includes(condition)));

/** Works out the conditions of nodes, in dependency order, and gathers the `Merge`s into choices. */
class Flow {
  readonly body: Body;
  readonly conditions = new Map<string, Conditions>();
  readonly choices = new Map<NodeDef, Choice>();
  readonly #roots: readonly Reference[];
  readonly #cuts: Cuts;
  readonly #names: Names;
  readonly #frames: ReadonlyMap<NodeDef, Frame>;
  /** For each condition that a `Switch` makes: its selector, and the conditions of all of its outputs. */
  readonly #forks = new Map<string, { readonly selector: string; readonly outcomes: readonly string[] }>();
  /** The most `Merge`s on a path to each node. Those of equal depth cannot depend on one another. */
  readonly #depths = new Map<string, number>();
  readonly #regions = new Map<string, NodeDef>();

  constructor(body: Body, roots: readonly string[], cuts: Cuts, names: Names, frames: ReadonlyMap<NodeDef, Frame>) {
    this.body = body;
    this.#roots = roots.map(parseReference);
    this.#cuts = cuts;
    this.#names = names;
    this.#frames = frames;
  }

  /** Returns what stands for the node. */
  place(node: NodeDef): NodeDef[] {
    const op = plainOp(node);
    const depth = node.input.reduce((most, input) => Math.max(most, this.#depthOf(input)), 0);
    this.#depths.set(node.name, op === 'Merge' ? depth + 1 : depth);
    if (op === 'Merge') return this.#merge(node, depth);
    const inherited = union(node.input.map((input) => this.#conditionsOf(input)));
    const frame = this.#frames.get(node);
    const entered = op === 'Enter' ? union([inherited, new Set([frameEntered(node)])]) : inherited;
    this.conditions.set(node.name, frame ? without(inherited, [frame.condition]) : entered);
    return [node];
  }

  #depthOf(input: string): number {
    return this.#depths.get(parseReference(input).node) ?? 0;
  }

  #conditionsOf(input: string): Conditions {
    const reference = parseReference(input);
    const node = this.body.nodes.get(reference.node);
    if (!node || this.#cuts.has(tensorKey(reference))) return ALWAYS;
    const own = this.conditions.get(node.name) ?? ALWAYS;
    const count = outcomeCount(node);
    if (count === 0 || reference.isControl) return own;
    const selector = this.body.origin(node.input[1], this.#cuts);
    const outcome = (index: number): string => `${selector} is ${index} of ${count}`;
    const condition = outcome(reference.port === 'output_true' ? 1 : reference.index);
    if (!this.#forks.has(condition)) {
      const fork = { selector, outcomes: axesBetween(0, count).map(outcome) };
      for (const each of fork.outcomes) this.#forks.set(each, fork);
    }
    return union([own, new Set([condition])]);
  }

  #merge(node: NodeDef, depth: number): NodeDef[] {
    const inputs = dataInputs(node).map((tensor) => ({ tensor, conditions: this.#conditionsOf(tensor) }));
    const positionsFor = (outcomes: readonly string[]): number[] =>
      outcomes.map((outcome) => inputs.findIndex(({ conditions }) => conditions.has(outcome)));
    const fork = [...(inputs[0]?.conditions ?? [])]
      .flatMap((condition) => this.#forks.get(condition) ?? [])
      .find(({ outcomes }) => {
        const positions = positionsFor(outcomes);
        return (
          outcomes.length === inputs.length && !positions.includes(-1) && new Set(positions).size === inputs.length
        );
      });
    const all = union(node.input.map((input) => this.#conditionsOf(input)));
    if (inputs.length === 1) {
      this.conditions.set(node.name, all);
      return [{ ...node, op: 'Merged' }];
    }
    if (!fork) {
      throw unimplemented('Merge: its inputs do not come from the different outputs of one Switch', {
        at: { node: node.name },
      });
    }
    const { selector, outcomes } = fork;
    const outside = without(all, outcomes);
    const key = JSON.stringify([outcomes[0], depth, [...outside].sort()]);
    const known = this.#regions.get(key);
    const region = known ?? regionNode(this.#names, node, [selector]);
    const choice = this.choices.get(region) ?? {
      kind: 'choice',
      selector,
      branches: outcomes.map((condition) => ({ condition, results: [] })),
    };
    this.#regions.set(key, region);
    this.choices.set(region, choice);
    this.conditions.set(region.name, outside).set(node.name, outside);

    const first = choice.branches[0].results.length;
    const reads = [...this.body.usesOf(node.name).map(({ reference }) => reference), ...this.#roots];
    const tellsIndex = reads.some(
      (read) => read.node === node.name && (read.port === 'value_index' || read.index === 1),
    );
    positionsFor(outcomes).forEach((position, i) => {
      choice.branches[i].results.push(inputs[position].tensor, ...(tellsIndex ? [position] : []));
      region.input.push(inputs[position].tensor);
    });
    const outputs = axesBetween(first, choice.branches[0].results.length).map((index) => `${region.name}:${index}`);
    const merged = { ...node, op: 'Merged', input: [...outputs, ...controlInputs(node)] };
    return known ? [merged] : [region, merged];
  }
}

const MOST_OUTCOMES = 2 ** 12;

/** How many outputs a node chooses among; 0 unless it is the `Switch` of a choice. */
export function outcomeCount(node: NodeDef): number {
  if (dataInputs(node).length !== 2) return 0;
  if (plainOp(node) === 'Switch') return 2;
  const count = node.op === '_SwitchN' ? node.attr.num_outs?.value : undefined;
  return count?.case === 'i' ? Math.max(0, Math.min(Number(count.value), MOST_OUTCOMES)) : 0;
}
