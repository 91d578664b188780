import type { Builder } from '../../graph/builder.js';
import { invalid, TracegraphError } from '../../graph/errors.js';
import { asList } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { inFrame } from '../../tracing/frames.js';
import { Tensor } from '../../tracing/tensor.js';
import { describeValue } from '../../tracing/tree.js';

// Plugins write rules with the array functions that every user has. These let such a rule stand where one of ours does.

/** Runs a plugin's code with its ops going to `b`. Its own errors pass through with their code. */
export function runRule<T>(b: Builder, rule: () => T): T {
  const refuse = (): never => {
    throw invalid("a plugin's rule cannot use a variable", { hint: 'pass its value as an input' });
  };
  try {
    return inFrame({ builder: b, read: refuse, write: refuse }, rule);
  } catch (cause) {
    throw asOurs(cause);
  }
}

export function asOurs(cause: unknown): TracegraphError {
  return cause instanceof TracegraphError ? cause : new TracegraphError('UNKNOWN', String(cause), { cause });
}

export function toTensors(operands: readonly Operand[]): Tensor[] {
  return operands.map((operand) => new Tensor(operand));
}

/** What a rule returned in place of outputs of these dtypes. */
export function toOutputs(rule: string, result: unknown, expected: readonly { readonly dtype: string }[]): Operand[] {
  const outputs = asList(result).map((each) => {
    if (each instanceof Tensor) return each.operand;
    throw invalid(`${rule} returned ${describeValue(each)}, not a tensor`);
  });
  const [got, wanted] = [outputs, expected].map((list) => list.map(({ dtype }) => dtype).join(', '));
  if (got !== wanted) throw invalid(`${rule} returned (${got}), but the outputs are (${wanted})`);
  return outputs;
}
