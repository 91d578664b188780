import type { Graph } from '../graph/graph.js';
import { Literal } from '../graph/literal.js';
import type { OpTable } from '../graph/op.js';
import { markLive } from '../onnx/encode.js';
import { lowerToOnnx } from '../onnx/lower.js';
import { OnnxGraph, type OnnxValue, type Wire } from '../onnx/model.js';
import { complexLiteral, interleavedLiteral, isComplex } from '../passes/complex/pairs.js';
import { checkDevice, Session, type SessionOptions } from './session.js';

/** A graph that is ready to run, on inputs that fit its parameters. */
export interface Program {
  run(inputs: readonly Literal[]): Literal[];
  dispose(): void;
}

/** A graph as one ONNX Runtime session. Outputs that are just inputs or constants bypass it, and are not copied. */
export class SessionProgram implements Program {
  readonly session: Session | undefined;
  /** The positions of the inputs that the session reads. */
  readonly #fed: readonly number[];
  readonly #isComplex: readonly boolean[];
  readonly #outputs: readonly ((inputs: readonly Literal[], computed: readonly Literal[]) => Literal)[];

  constructor(graph: Graph, ops: OpTable, options: SessionOptions) {
    const { inputs, nodes, outputs } = lowerToOnnx(graph, ops, options.device.executionProviders.includes('webgpu'));
    const positions = new Map(inputs.map(({ wire }, i) => [wire, i]));
    const computed: OnnxValue[] = [];
    this.#outputs = outputs.map((output) => {
      if (output instanceof Literal) return () => output.alias();
      const position = positions.get(output.wire);
      if (position !== undefined) return (args) => args[position].alias();
      const index = computed.push(output) - 1;
      return (_, results) => results[index];
    });
    this.#isComplex = graph.results.map(({ value }) => isComplex(value));
    const live = new Set<Wire>();
    markLive(new OnnxGraph(inputs, nodes, computed), live);
    this.#fed = inputs.flatMap(({ wire }, i) => (live.has(wire) ? [i] : []));
    checkDevice(options.device);
    const fed = this.#fed.map((i) => inputs[i]);
    this.session = computed.length > 0 ? new Session(new OnnxGraph(fed, nodes, computed), options) : undefined;
  }

  run(args: readonly Literal[]): Literal[] {
    const inputs = args.map(interleavedLiteral);
    const fed = this.#fed.length === inputs.length ? inputs : this.#fed.map((i) => inputs[i]);
    const computed = this.session?.run(fed) ?? [];
    return this.#outputs.map((output, i) => {
      const result = output(inputs, computed);
      return this.#isComplex[i] ? complexLiteral(result) : result;
    });
  }

  dispose(): void {
    this.session?.dispose();
  }
}
