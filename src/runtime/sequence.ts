import type { Literal } from '../graph/literal.js';
import { fromPlain, type PlainTensor } from './memory.js';
import type { Plan, Program } from './program.js';

/** Steps that run in turn, and pass tensors in numbered slots. The inputs are in the first slots. */
export interface SequencePlan {
  readonly kind: 'sequence';
  readonly constants: readonly { readonly slot: number; readonly tensor: PlainTensor }[];
  readonly steps: readonly {
    readonly plan: Plan;
    readonly inputs: readonly number[];
    readonly outputs: readonly number[];
    /** The slots that no later step reads. */
    readonly spent: readonly number[];
  }[];
  readonly outputs: readonly number[];
}

export class SequenceProgram implements Program {
  readonly #plan: SequencePlan;
  readonly #programs: readonly Program[];

  constructor(plan: SequencePlan, instantiate: (plan: Plan) => Program) {
    this.#plan = plan;
    this.#programs = plan.steps.map((step) => instantiate(step.plan));
  }

  run(args: readonly Literal[]): Literal[] {
    const { constants, steps, outputs } = this.#plan;
    const slots: (Literal | undefined)[] = [...args];
    const read = (slot: number): Literal => slots[slot] as Literal;
    for (const { slot, tensor } of constants) slots[slot] = fromPlain(tensor);
    steps.forEach((step, position) => {
      const results = this.#programs[position].run(step.inputs.map(read));
      for (const slot of step.spent) slots[slot] = undefined;
      for (let i = 0; i < results.length; i++) slots[step.outputs[i]] = results[i];
    });
    return outputs.map((slot) => (slot < args.length ? read(slot).alias() : read(slot)));
  }

  dispose(): void {
    for (const program of this.#programs) program.dispose();
  }
}
