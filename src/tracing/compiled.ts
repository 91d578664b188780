import { invalid } from '../graph/errors.js';
import type { Graph } from '../graph/graph.js';
import type { Operand } from '../graph/operand.js';
import { replay, withoutDeadNodes } from '../graph/replay.js';
import { compatibleShapes, formatType, isKnown, type TensorType } from '../graph/shape.js';
import { selectPasses } from '../passes/optimize.js';
import type { Pass, PassContext } from '../passes/pass.js';
import { cpu, type Device, findDevice } from '../runtime/devices.js';
import { evaluate } from '../runtime/evaluate.js';
import { Executable } from '../runtime/executable.js';
import { onUserLine } from './apply.js';
import { eagerBuilder, toLiteral } from './eager.js';
import { currentEnvironment, type Environment } from './environment.js';
import { currentFrame, eagerFrame } from './frames.js';
import { currentPlacement, withPlacement } from './placement.js';

export interface CompileOptions {
  /** Where it runs: `cpu`, `gpu` or `cuda`. By default, the device of the scope that calls it. */
  readonly device?: string;
  /** `false` runs the graph as it was traced or loaded. */
  readonly optimize?: boolean;
  /** The names of the passes to run, in place of all of them. */
  readonly passes?: readonly string[];
}

export const COMPILE_OPTIONS = ['device', 'optimize', 'passes'] as const;

export function passesFor({ optimize = true, passes }: CompileOptions): readonly Pass[] {
  const available = currentEnvironment().passes;
  if (passes !== undefined && !Array.isArray(passes)) throw invalid('passes takes an array of names');
  if (!optimize) return [];
  return passes ? selectPasses(available, passes) : available;
}

export function passContext(): PassContext {
  const { ops } = currentEnvironment();
  return { ops, evaluate: (op, inputs, attrs) => evaluate(ops, cpu, op, inputs, attrs) };
}

/** Throws at once for a device or a pass that has no such name, rather than at the first call. */
export function checkCompileOptions(options: CompileOptions): void {
  if (options.device !== undefined) findDevice(currentEnvironment().devices, options.device);
  passesFor(options);
}

/** A graph that can be called anywhere: natively when no one is watching, and inlined under a trace or a transform. */
export class Compiled {
  readonly #graph: Graph;
  readonly #options: CompileOptions;
  readonly #executables = new Map<Device, Executable>();
  #environment: Environment | undefined;
  #device: Device | undefined;
  #live: Graph | undefined;

  constructor(graph: Graph, options: CompileOptions) {
    this.#graph = graph;
    this.#options = options;
  }

  readonly call = (inputs: readonly Operand[]): readonly Operand[] => {
    this.#followEnvironment();
    const isEager = currentFrame() === eagerFrame;
    if (isEager && eagerBuilder.observers.length === 0) return this.executable().run(inputs.map(toLiteral));
    this.#live ??= withoutDeadNodes(this.#graph);
    const live = this.#live;
    const inline = (): readonly Operand[] => onUserLine((b) => replay(b, live, inputs));
    return isEager && this.#device ? withPlacement({ ...currentPlacement(), device: this.#device }, inline) : inline();
  };

  /** What runs the graph on the current device. */
  executable(): Executable {
    this.#followEnvironment();
    const device = this.#device ?? currentPlacement().device;
    let executable = this.#executables.get(device);
    if (!executable) {
      executable = new Executable(this.#graph, { ...passContext(), passes: passesFor(this.#options), device });
      this.#executables.set(device, executable);
    }
    return executable;
  }

  dispose(): void {
    for (const executable of this.#executables.values()) executable.dispose();
    this.#executables.clear();
  }

  #followEnvironment(): void {
    const environment = currentEnvironment();
    if (environment === this.#environment) return;
    this.dispose();
    const { device } = this.#options;
    this.#device = device === undefined ? undefined : findDevice(environment.devices, device);
    this.#environment = environment;
  }
}

/** Throws unless each operand has its expected type, with equal sizes wherever the symbols are equal. */
export function checkFit(
  expected: readonly TensorType[],
  actual: readonly Operand[],
  nameOf: (index: number) => string,
): void {
  let bound: Map<string, { size: number; index: number }> | undefined;
  expected.forEach((type, index) => {
    const { dtype, shape } = actual[index];
    const mismatch = (): string => `${nameOf(index)} is ${formatType(actual[index])}, but must be ${formatType(type)}`;
    if (dtype !== type.dtype) throw invalid(mismatch(), { hint: `convert it with cast(x, '${type.dtype}')` });
    if (!compatibleShapes(shape, type.shape)) throw invalid(mismatch());
    type.shape?.forEach((symbol, axis) => {
      const size = shape?.[axis];
      if (typeof symbol !== 'string' || !isKnown(size)) return;
      bound ??= new Map();
      const first = bound.get(symbol) ?? { size, index };
      if (first.size !== size) throw invalid(`${mismatch()}, and ${symbol} is ${first.size} in ${nameOf(first.index)}`);
      bound.set(symbol, first);
    });
  });
}
