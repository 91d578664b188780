import { LRUCache } from 'lru-cache';
import { NotStaticError, TracegraphError } from '../graph/errors.js';
import type { Graph } from '../graph/graph.js';
import { GraphBuilder } from '../graph/graph-builder.js';
import type { Literal } from '../graph/literal.js';
import { replay } from '../graph/replay.js';
import { unknownDims } from '../graph/shape.js';
import { compileSeconds, timed } from '../monitoring/builtin.js';
import { RunMeter } from '../monitoring/run-meter.js';
import { runPasses } from '../passes/optimize.js';
import type { Pass, PassContext } from '../passes/pass.js';
import { type Program, SessionProgram } from './program.js';
import type { SessionOptions } from './session.js';

export interface ExecutableOptions extends Omit<PassContext, 'device'>, SessionOptions {
  readonly passes: readonly Pass[];
}

/** How much a program is told of its inputs. A graph is compiled at the first level at which it can be lowered. */
const Level = { DECLARED: 0, RANKS: 1, SIZES: 2, VALUES: 3 } as const;
const MOST_SPECIALISATIONS = 32;

/** Runs a graph, compiling it when it is first called. */
export class Executable {
  readonly #graph: Graph;
  readonly #options: ExecutableOptions;
  readonly #meter: RunMeter;
  #level: number;
  #general: Program | undefined;
  #specialised: LRUCache<string, Program> | undefined;

  constructor(graph: Graph, options: ExecutableOptions) {
    this.#graph = graph;
    this.#options = options;
    this.#meter = new RunMeter(options.device.name);
    this.#level = graph.parameters.every(({ shape }) => shape) ? Level.DECLARED : Level.RANKS;
  }

  /** The inputs must fit the graph's parameters. */
  run(inputs: readonly Literal[]): Literal[] {
    const program = this.#general ?? this.programFor(inputs);
    try {
      const start = this.#meter.start();
      const outputs = program.run(inputs);
      this.#meter.stop(start);
      return outputs;
    } catch (error) {
      // If the sizes are to blame, inference says so better than a kernel does.
      if (error instanceof TracegraphError) this.#specialise(inputs, Level.SIZES);
      throw error;
    }
  }

  programFor(inputs: readonly Literal[]): Program {
    for (; ; this.#level++) {
      try {
        if (this.#level > Level.DECLARED) return this.#specialisedFor(inputs);
        this.#general ??= this.#compile(this.#graph);
        return this.#general;
      } catch (error) {
        if (!(error instanceof NotStaticError) || this.#level === Level.VALUES) throw error;
      }
    }
  }

  /** Frees what has been compiled. A later call compiles it again. */
  dispose(): void {
    this.#general?.dispose();
    this.#general = undefined;
    this.#specialised?.clear();
  }

  #specialisedFor(inputs: readonly Literal[]): Program {
    const level = this.#level;
    const describe = (input: Literal): unknown =>
      level === Level.RANKS ? input.rank : level === Level.VALUES && input.elements ? input.fingerprint() : input.shape;
    const key = `${level};${inputs.map(describe).join(';')}`;
    this.#specialised ??= new LRUCache({ max: MOST_SPECIALISATIONS, dispose: (program) => program.dispose() });
    const known = this.#specialised.get(key);
    if (known) return known;
    const program = this.#compile(this.#specialise(inputs, level));
    this.#specialised.set(key, program);
    return program;
  }

  #specialise(inputs: readonly Literal[], level: number): Graph {
    const graph = this.#graph;
    const b = new GraphBuilder(graph.name, this.#options.ops);
    const args = graph.parameters.map(({ name, dtype, shape }, i) => {
      const input = inputs[i];
      const parameter = b.parameter(name, {
        dtype,
        shape: level > Level.RANKS ? input.shape : (shape ?? unknownDims(input.rank)),
      });
      return level === Level.VALUES && input.elements ? input : parameter;
    });
    const outputs = replay(b, graph, args);
    return b.finish(graph.results.map(({ name }, i) => [name, outputs[i]]));
  }

  #compile(graph: Graph): Program {
    const options = this.#options;
    const compile = () => new SessionProgram(runPasses(graph, options.passes, options), options.ops, options);
    return timed(compileSeconds.cell(options.device.name), compile);
  }
}
