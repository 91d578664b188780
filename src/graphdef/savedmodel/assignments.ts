import { invalid } from '../../graph/errors.js';
import { functionsIn } from '../attrs.js';
import type { NodeDef } from '../generated/graph_pb.js';
import { Body, dataInputs, parseReference } from '../read/body.js';
import type { Library } from '../read/library.js';

/** The graph, or one call of a function. */
interface Scope {
  readonly body: Body;
  /** Where each argument comes from, and each identity that has been followed. */
  readonly known: Map<string, Origin | undefined>;
}

/** The output that a tensor is, whatever identities and calls it has passed through. */
export interface Origin {
  readonly node: NodeDef;
  readonly index: number;
  readonly scope: Scope;
}

/** Where in a checkpoint a value is. `slice` is empty for a whole tensor. */
export interface Restoration {
  readonly key: string;
  readonly slice: string;
}

const PASSING = new Set(['Identity', 'RefIdentity']);
const ASSIGNING = new Set(['Assign', 'AssignVariableOp']);

/**
 * What each variable would be given if the node `root` ran, by the name of the variable's node. Restore ops have had
 * the same parts since TensorFlow 1, under whatever names and calls, so this holds where conventions for keys do not.
 */
export function findAssignments(nodes: readonly NodeDef[], library: Library, root: string): Map<string, Origin> {
  const assignments = new Map<string, Origin>();
  const visit = (scope: Scope, running: Iterable<NodeDef>): void => {
    for (const node of running) {
      const inputs = (): (Origin | undefined)[] => dataInputs(node).map((input) => originOf(scope, input));
      const callee = node.op.endsWith('PartitionedCall') ? node.attr.f && functionsIn(node.attr.f)[0] : undefined;
      if (ASSIGNING.has(node.op)) {
        const [variable, value] = inputs();
        if (variable?.scope === graph && value) assignments.set(variable.node.name, value);
      } else if (callee || library.has(node.op)) {
        const { body, parameters } = library.instantiate(callee ?? { name: node.op, attr: node.attr });
        const args = inputs();
        visit({ body, known: new Map(parameters.map((name, i) => [name, args[i]])) }, body.nodes.values());
      }
    }
  };
  const graph: Scope = { body: new Body(nodes), known: new Map() };
  const running = new Set<NodeDef>();
  const run = (input: string): void => {
    const node = graph.body.nodes.get(parseReference(input).node);
    if (node) running.add(node);
  };
  run(root);
  for (const node of running) node.input.forEach(run);
  library.checkCalls([...running]);
  visit(graph, running);
  return assignments;
}

function originOf(scope: Scope, input: string): Origin | undefined {
  const passed = new Set<string>();
  let { node: name, index } = parseReference(input);
  let node = scope.body.nodes.get(name);
  while (node && PASSING.has(node.op) && !scope.known.has(name) && !passed.has(name)) {
    passed.add(name);
    ({ node: name, index } = parseReference(node.input[0] ?? name));
    node = scope.body.nodes.get(name);
  }
  const origin = scope.known.has(name) ? scope.known.get(name) : node && { node, index, scope };
  for (const each of passed) scope.known.set(each, origin);
  return origin;
}

/** What a value is in the checkpoint, if it comes from there. */
export function restorationOf({ node, index, scope }: Origin): Restoration | undefined {
  if (node.op !== 'RestoreV2') return undefined;
  const [key, slice] = [1, 2].map((position) => {
    const value = originOf(scope, node.input[position] ?? '')?.node.attr.value?.value;
    const strings = value?.case === 'tensor' ? value.value.stringVal : undefined;
    if (!strings) throw invalid('the names of the variables to restore are not constants', { at: { node: node.name } });
    // As in any constant, the last value fills the rest.
    return Buffer.from(strings[index] ?? strings.at(-1) ?? []).toString();
  });
  return { key, slice };
}
