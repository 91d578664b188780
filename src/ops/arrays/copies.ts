import { attr } from '../../graph/attrs.js';
import type { DType } from '../../graph/dtype.js';
import { FLOATS } from '../../graph/dtype.js';
import { TracegraphError } from '../../graph/errors.js';
import { defineOp, type Op } from '../../graph/op.js';

/** Tensors are immutable, so a copy is the tensor itself. */
function copy(name: string, input: string, output: string): Op<{ T: DType }> {
  return defineOp({
    name,
    inputs: { [input]: 'T' },
    outputs: { [output]: 'T' },
    attrs: { T: attr.type() },
    expand: (_, [x]) => x,
  });
}

export const Snapshot = copy('Snapshot', 'input', 'output');
export const GuaranteeConst = copy('GuaranteeConst', 'input', 'output');
export const DeepCopy = copy('DeepCopy', 'x', 'y');

export const PreventGradient = defineOp({
  name: 'PreventGradient',
  inputs: { input: 'T' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), message: attr.string('') },
  elementwise: true,
  expand: (_, [x]) => x,
  vjp: (_, { attrs: { message } }) => [
    () => {
      throw new TracegraphError('FAILED_PRECONDITION', `the graph forbids a gradient here${message && `: ${message}`}`);
    },
  ],
});

export const CheckNumerics = defineOp({
  name: 'CheckNumerics',
  inputs: { tensor: 'T' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(FLOATS), message: attr.string() },
  effect: true,
  expand: (b, [x], { message }) => b.check(x, b.op('IsFinite', [x]), `${message}: a value is NaN or infinite`),
  vjp: (b, { attrs }, [dy]) => [() => b.op('CheckNumerics', [dy], { message: `the gradient of ${attrs.message}` })],
});
