import { subgraphsOf } from '../../graph/attrs.js';
import { isInexact } from '../../graph/dtype.js';
import { invalid, unimplemented } from '../../graph/errors.js';
import type { Graph } from '../../graph/graph.js';
import { GraphBuilder } from '../../graph/graph-builder.js';
import type { Literal } from '../../graph/literal.js';
import { Names } from '../../graph/names.js';
import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import { copyNode, replay } from '../../graph/replay.js';
import { didYouMean } from '../../graph/suggest.js';
import type { StoredVariable } from '../../graphdef/stored.js';
import { type CompileOptions, checkFit } from '../../tracing/compiled.js';
import { currentEnvironment } from '../../tracing/environment.js';
import { Tensor } from '../../tracing/tensor.js';
import { describeValue } from '../../tracing/tree.js';
import { type Model, modelOf, namedOperands } from '../compile.js';
import { compileWithKey, type KeyedGraph } from '../hidden-key.js';

type Tensors = Readonly<Record<string, Tensor>>;

export interface CallOptions {
  /** Values to use in place of any of `weights` and `nonTrainableWeights`. Gradients flow to them. */
  readonly weights?: Tensors;
}

/**
 * A model that was read from a file.
 * @example grad((weights) => loss(model({ x }, { weights }).logits))(model.weights);
 */
export interface LoadedModel extends Model {
  (inputs?: Tensors, options?: CallOptions): Record<string, Tensor>;
  async(inputs?: Tensors, options?: CallOptions): Promise<Record<string, Tensor>>;
  /** The trainable variables that it reads. In a model without variables, the floating-point constants but scalars. */
  readonly weights: Tensors;
  /** Its other floating-point variables, such as the moving averages of a batch normalisation. */
  readonly nonTrainableWeights: Tensors;
  /** The names of all the signatures in the file. */
  readonly signatures: readonly string[];
}

export function loadedModel(
  graph: Graph,
  variables: readonly StoredVariable[],
  signatures: readonly string[],
  compileOptions: CompileOptions,
): LoadedModel {
  const names = new Names();
  const weights = (variables.length > 0 ? variables : constantWeights(graph))
    .filter(({ value }) => isInexact(value.dtype))
    .map((weight) => ({ ...weight, name: names.claim(weight.name) }));
  const stored = new Map(weights.map(({ name, value }) => [name, value]));
  const asStored = compileWithKey(graph, compileOptions);
  let withWeights: KeyedGraph | undefined;

  const choose = (inputs: Tensors = {}, options: CallOptions = {}): [KeyedGraph, Operand[]] => {
    const { weights: given } = checkOptions('a model', options, ['weights']);
    if (given === undefined) return [asStored, namedOperands(graph, inputs)];
    const operands = [...namedOperands(graph, inputs), ...weightOperands(stored, given)];
    withWeights ??= compileWithKey(liftWeights(graph, stored), compileOptions);
    return [withWeights, operands];
  };
  const dispose = (): void => {
    asStored.compiled.dispose();
    withWeights?.compiled.dispose();
  };
  const tree = (isTrainable: boolean): Tensors =>
    Object.fromEntries(
      weights.filter((each) => each.isTrainable === isTrainable).map(({ name, value }) => [name, new Tensor(value)]),
    );
  return Object.defineProperties(modelOf(graph, choose, dispose), {
    weights: { value: Object.freeze(tree(true)) },
    nonTrainableWeights: { value: Object.freeze(tree(false)) },
    signatures: { value: Object.freeze(signatures) },
  }) as LoadedModel;
}

/** Freezing a model turns its variables into constants. Scalars are left out, since most are epsilons and factors. */
function constantWeights(graph: Graph): StoredVariable[] {
  const enclosed = enclosedConstants(graph);
  return graph.nodes.flatMap(({ name, outputs }) => {
    const value = outputs[0]?.literal;
    return value && !value.anonymous && value.rank > 0 && !enclosed.has(value)
      ? [{ name, value, isTrainable: true }]
      : [];
  });
}

/** The constants in a graph's functions, branches and loops, where no input can take their place. */
function enclosedConstants(graph: Graph): Set<Literal | undefined> {
  const inner = (outer: Graph): Graph[] => outer.nodes.flatMap(({ attrs }) => subgraphsOf(attrs));
  const subgraphs = new Set(inner(graph));
  for (const subgraph of subgraphs) for (const each of inner(subgraph)) subgraphs.add(each);
  return new Set([...subgraphs].flatMap(({ nodes }) => nodes.map(({ outputs }) => outputs[0]?.literal)));
}

/** The graph with one more input for each weight. */
function liftWeights(graph: Graph, weights: ReadonlyMap<string, Literal>): Graph {
  const enclosed = enclosedConstants(graph);
  const b = new GraphBuilder(graph.name, currentEnvironment().ops);
  const args = graph.parameters.map((parameter) => b.parameter(parameter.name, parameter));
  const lifted = new Map<Literal | undefined, Operand>();
  for (const [name, value] of weights) {
    if (enclosed.has(value)) throw unimplemented(`${JSON.stringify(name)} is a constant inside a branch or a loop`);
    lifted.set(value, b.parameter(name, value));
  }
  const outputs = replay(b, graph, args, (_, node, inputs) => {
    const parameter = lifted.get(node.outputs[0]?.literal);
    return parameter ? [parameter] : copyNode(b, node, inputs);
  });
  return b.finish(graph.results.map(({ name }, i) => [name, outputs[i]]));
}

function weightOperands(stored: ReadonlyMap<string, Literal>, given: Tensors): Operand[] {
  if (describeValue(given) !== 'an object') {
    throw invalid(`weights takes an object like model.weights, not ${describeValue(given)}`);
  }
  const label = (name: string): string => `the weight ${JSON.stringify(name)}`;
  for (const [name, weight] of Object.entries(given)) {
    if (!stored.has(name)) {
      throw invalid(`there is no weight named ${JSON.stringify(name)}`, {
        hint: didYouMean(name, stored.keys()) ?? 'the names are the keys of model.weights',
      });
    }
    if (!(weight instanceof Tensor)) throw invalid(`${label(name)} is ${describeValue(weight)}, not a tensor`);
  }
  const names = [...stored.keys()];
  const operands = [...stored].map(([name, value]) => (Object.hasOwn(given, name) ? given[name].operand : value));
  checkFit([...stored.values()], operands, (i) => label(names[i]));
  return operands;
}
