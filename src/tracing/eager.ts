import type { Attrs } from '../graph/attrs.js';
import { Builder } from '../graph/builder.js';
import { strayOperand } from '../graph/graph-builder.js';
import { Literal } from '../graph/literal.js';
import type { Op, OpTable } from '../graph/op.js';
import type { Operand } from '../graph/operand.js';
import { evaluate } from '../runtime/evaluate.js';
import { currentEnvironment } from './environment.js';
import { currentPlacement } from './placement.js';

/** Computes each op as it is issued, on the current device. */
class EagerBuilder extends Builder {
  get ops(): OpTable {
    return currentEnvironment().ops;
  }

  protected emit(op: Op, inputs: readonly Operand[], attrs: Attrs): readonly Operand[] {
    const literals = inputs.map(toLiteral);
    const known = this.infer(op, inputs, attrs).map(Literal.fromFacts);
    if (known.every((literal) => literal !== undefined)) return known;
    return evaluate(this.ops, currentPlacement().device, op, literals, attrs);
  }
}

export const eagerBuilder: Builder = new EagerBuilder();

/** Outside a trace, every operand must have its data. */
export function toLiteral(operand: Operand): Literal {
  if (operand instanceof Literal) return operand;
  throw strayOperand(operand);
}
