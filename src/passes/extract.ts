import type { Graph, Node, Value } from '../graph/graph.js';
import { GraphBuilder } from '../graph/graph-builder.js';
import { Literal } from '../graph/literal.js';
import type { OpTable } from '../graph/op.js';
import type { Operand } from '../graph/operand.js';

/** Some nodes as a graph of their own, and the values of the whole graph that stand for its inputs and its outputs. */
export interface Part {
  readonly graph: Graph;
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
}

/** Copies nodes, which are in order, into a graph. A constant that they read comes along if `keeps` says so. */
export function extract(
  ops: OpTable,
  nodes: readonly Node[],
  outputs: readonly Value[],
  keeps: (constant: Literal) => boolean = () => true,
): Part {
  const b = new GraphBuilder(nodes[0]?.name ?? 'constants', ops);
  const copies = new Map<Value, Operand>();
  const inputs: Value[] = [];
  const copyOf = (value: Value): Operand => {
    let copy = copies.get(value);
    if (!copy) {
      const constant = value.literal ?? Literal.fromFacts(value);
      if (constant && keeps(constant)) return constant;
      copy = b.parameter('input', value);
      inputs.push(value);
      copies.set(value, copy);
    }
    return copy;
  };
  for (const node of nodes) {
    b.location = node.location;
    for (const [i, copy] of b.copy(node, node.inputs.map(copyOf)).entries()) copies.set(node.outputs[i], copy);
  }
  return { graph: b.finish(outputs.map((value, i) => [`output_${i}`, copyOf(value)])), inputs, outputs };
}

/** For each of some disjoint groups of a graph's nodes, its values that are read from outside it. */
export function outputsOfGroups({ nodes, results }: Graph, groups: readonly (readonly Node[])[]): Value[][] {
  const groupOf = new Map<Node | undefined, number>();
  for (const [i, group] of groups.entries()) for (const node of group) groupOf.set(node, i);
  const outputs = groups.map(() => new Set<Value>());
  const read = (value: Value, reader?: Node): void => {
    const group = groupOf.get(value.node);
    if (group !== undefined && group !== groupOf.get(reader)) outputs[group].add(value);
  };
  for (const node of nodes) for (const input of node.inputs) read(input, node);
  for (const { value } of results) read(value);
  return outputs.map((values) => [...values]);
}
