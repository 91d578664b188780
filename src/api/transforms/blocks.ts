import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import { replay, withoutDeadNodes } from '../../graph/replay.js';
import { type Cell, currentFrame } from '../../tracing/frames.js';
import { surroundings, type Trace } from '../../tracing/record.js';
import { treeOf } from './differentiable.js';

/** The variables that some branches or bodies assign to. Their values travel through the node beside the results. */
export class Assignments {
  readonly #cells: readonly Cell[];

  constructor(traces: readonly Trace[]) {
    this.#cells = [...new Set(traces.flatMap(({ writes }) => writes))];
  }

  /** Their values on the way in. */
  before(): Operand[] {
    return this.#cells.map((cell) => currentFrame().read(cell));
  }

  /** Issues a trace, given their values before it. Returns its result as a tree, and their values after it. */
  through(
    b: Builder,
    trace: Trace,
    args: readonly Operand[],
    values: readonly Operand[],
  ): { result: unknown; values: Operand[] } {
    const assigned = new Map(this.#cells.map((cell, i) => [cell, values[i]]));
    const outputs = replay(b, withoutDeadNodes(trace.graph), [...args, ...surroundings(trace, assigned)]);
    const written = outputs.splice(outputs.length - trace.writes.length);
    for (const [i, cell] of trace.writes.entries()) assigned.set(cell, written[i]);
    return { result: treeOf(trace.result, outputs), values: [...assigned.values()] };
  }

  /** Assigns the first of a node's outputs, and returns the rest. */
  after(outputs: readonly Operand[]): Operand[] {
    for (const [i, cell] of this.#cells.entries()) currentFrame().write(cell, outputs[i]);
    return outputs.slice(this.#cells.length);
  }
}
