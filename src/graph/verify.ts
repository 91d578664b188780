import { type Attrs, subgraphsOf } from './attrs.js';
import { Builder } from './builder.js';
import { invalid, type TracegraphError } from './errors.js';
import type { Graph, Node, Value } from './graph.js';
import type { Op, OpTable } from './op.js';
import { type Operand, TypedOperand } from './operand.js';
import { compatibleShapes, formatType } from './shape.js';

class Checker extends Builder {
  readonly ops: OpTable;

  constructor(ops: OpTable) {
    super();
    this.ops = ops;
  }

  protected emit(op: Op, inputs: readonly Operand[], attrs: Attrs): readonly Operand[] {
    return this.infer(op, inputs, attrs).map((facts) => new TypedOperand(facts));
  }
}

/** Throws unless names are unique, each value is made before it is used, and each node has the types its op gives. */
export function verifyGraph(graph: Graph, ops: OpTable): void {
  const fault = (problem: string, node?: Node): TracegraphError =>
    invalid(`graph ${JSON.stringify(graph.name)} is malformed: ${problem}`, { at: node?.location ?? null });
  const defined = new Set<Value>(graph.parameters);
  const checker = new Checker(ops);

  for (const names of [[...graph.parameters, ...graph.nodes], graph.results]) {
    const seen = new Set<string>();
    for (const { name } of names) {
      if (seen.has(name)) throw fault(`the name ${name} is used twice`);
      seen.add(name);
    }
  }
  for (const node of graph.nodes) {
    const missing = node.inputs.find((input) => !defined.has(input));
    if (missing) throw fault(`${node.name} reads ${missing.name}, which is not made before it`, node);
    checker.location = node.location;
    const expected = checker.execute(node.definition, node.inputs, node.attrs);
    const agrees = ({ dtype, shape }: Value, i: number): boolean =>
      dtype === expected[i].dtype && compatibleShapes(shape, expected[i].shape);
    if (expected.length !== node.outputs.length || !node.outputs.every(agrees)) {
      throw fault(`${node.name} claims ${node.outputs.map(formatType)}, but gives ${expected.map(formatType)}`, node);
    }
    for (const subgraph of subgraphsOf(node.attrs)) verifyGraph(subgraph, ops);
    for (const output of node.outputs) defined.add(output);
  }
  const dangling = graph.results.find(({ value }) => !defined.has(value));
  if (dangling) throw fault(`nothing makes the output ${dangling.name}`);
}
