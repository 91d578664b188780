import type { AttrValue, GivenAttrs } from '../graph/attrs.js';
import { invalid, TracegraphError } from '../graph/errors.js';
import { type Graph, Spec } from '../graph/graph.js';
import { GraphBuilder } from '../graph/graph-builder.js';
import { PartitionedCall } from '../ops/core.js';
import { type Argument, applyAll, operandOf } from './apply.js';
import { toLiteral } from './eager.js';
import { type Engine, withEngine } from './engines.js';
import { currentEnvironment } from './environment.js';
import { eagerFrame, type Frame, inFrame } from './frames.js';
import { currentPlacement, type Placement, type PlacementPolicy, withImmediate } from './placement.js';
import { Tensor } from './tensor.js';
import { describeValue } from './tree.js';

/** The value of an attribute: a dtype is its name, a shape is a list of sizes, and a function is a graph. */
export type Attribute = string | number | bigint | boolean | null | Uint8Array | Tensor | Graph | readonly Attribute[];
export type Attributes = Readonly<Record<string, Attribute | undefined>>;

/** One way to issue ops, whether they are computed at once or appended to a function. */
export interface Context {
  /** Issues an op, or calls a registered function, and returns all of its outputs. */
  execute(op: string, inputs: readonly Argument[], attrs?: Attributes): Tensor[];
  /** Appends an input. If its name is taken, it is numbered. */
  addParameter(name: string, type: Spec): Tensor;
  /** Ends the function with these outputs. The context is used up, even if this fails. */
  finalize(outputs: Readonly<Record<string, Tensor>> | readonly Tensor[]): Graph;
}

/**
 * Issues any op in the current context, under TensorFlow's names for it and for its attributes.
 * @example const [sums] = execute('Cumsum', [x, 0], { reverse: true });
 */
export function execute(op: string, inputs: readonly Argument[], attrs: Attributes = {}): Tensor[] {
  if (typeof op !== 'string' || !Array.isArray(inputs))
    throw invalid("execute takes an op's name, then an array of its inputs");
  const f = currentPlacement().functions.get(op);
  const given = toAttrs(attrs);
  if (!f) return applyAll(op, inputs, given);
  return applyAll(PartitionedCall, inputs, { ...given, f, Tout: f.results.map(({ value }) => value.dtype) });
}

function toAttrs(attrs: Attributes): GivenAttrs {
  const convert = (value: Attribute): AttrValue => {
    if (value instanceof Tensor) return toLiteral(value.operand);
    return Array.isArray(value) ? value.map(convert) : (value as AttrValue);
  };
  return Object.fromEntries(Object.entries(attrs).map(([name, value]) => [name, value && convert(value)]));
}

/** Builds a function op by op. Eager tensors and variables that it is given become constants. */
export class TracingContext implements Context {
  readonly #builder: GraphBuilder;
  readonly #frame: Frame;
  readonly #engine: Engine;

  /** @internal */
  constructor(name: string, engine: Engine) {
    this.#engine = engine;
    this.#builder = new GraphBuilder(name, currentEnvironment().ops);
    this.#frame = { ...eagerFrame, builder: this.#builder };
  }

  addParameter(name: string, type: Spec): Tensor {
    if (typeof name !== 'string' || name === '' || !(type instanceof Spec)) {
      throw invalid('addParameter takes a name, then a spec(dtype, shape)');
    }
    return new Tensor(this.#builder.parameter(name, type));
  }

  execute(op: string, inputs: readonly Argument[], attrs?: Attributes): Tensor[] {
    return inFrame(this.#frame, () => execute(op, inputs, attrs));
  }

  finalize(outputs: Readonly<Record<string, Tensor>> | readonly Tensor[]): Graph {
    try {
      if (typeof outputs !== 'object' || outputs === null || outputs instanceof Tensor) {
        throw invalid(`finalize takes an object or an array of tensors, not ${describeValue(outputs)}`);
      }
      const prefix = Array.isArray(outputs) ? 'output_' : '';
      const graph = this.#builder.finish(
        Object.entries(outputs).map(([key, output]) => [prefix + key, operandOf(output)]),
      );
      return withEngine(graph, this.#engine);
    } finally {
      this.#builder.scope.open = false;
    }
  }
}

/** Computes each op at once, and owns the functions that can be called by name. */
export class EagerContext implements Context {
  /** @internal */
  readonly placement: Placement;

  /** @internal */
  constructor(placement: Placement) {
    this.placement = placement;
  }

  /** The device that its ops are placed on. Without one, an op follows its inputs. */
  get device(): string | undefined {
    return this.placement.device?.name;
  }

  /** What happens when an op's input is on another device. Inside `withPlacementPolicy` it is the override. */
  get policy(): PlacementPolicy {
    return this.#scope.policy;
  }

  /** Inside a scope of its own, that scope's policy holds. */
  get #scope(): Placement {
    const current = currentPlacement();
    return current.functions === this.placement.functions
      ? { ...this.placement, policy: current.policy }
      : this.placement;
  }

  execute(op: string, inputs: readonly Argument[], attrs?: Attributes): Tensor[] {
    return withImmediate(this.#scope, () => inFrame(eagerFrame, () => execute(op, inputs, attrs)));
  }

  addParameter(_name: string, _type: Spec): never {
    throw notTracing('has no parameters');
  }

  finalize(_outputs: Readonly<Record<string, Tensor>> | readonly Tensor[]): never {
    throw notTracing('cannot be finalized');
  }

  /** Lets `execute` call a graph by its name. The same graph may be added again, and then takes as many removals. */
  registerFunction(graph: Graph): void {
    if (currentEnvironment().ops.has(graph.name)) {
      throw new TracegraphError('ALREADY_EXISTS', `${graph.name} is the name of an op`, {
        hint: 'give the function another',
      });
    }
    this.placement.functions.add(graph);
  }

  removeFunction(name: string): void {
    this.placement.functions.remove(name);
  }

  hasFunction(name: string): boolean {
    return this.placement.functions.get(name) !== undefined;
  }
}

function notTracing(what: string): Error {
  return invalid(`an eager context ${what}`, { hint: 'open a tracing context with createFunction()' });
}
