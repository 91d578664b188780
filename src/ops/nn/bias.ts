import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { NUMBERS } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, mergeDims } from '../../graph/shape.js';

/** The axis of `x` that holds its channels. */
export const channelAxisOf = (x: Operand, format: string): number => (format.startsWith('NC') ? 1 : x.rank - 1);

/** Every axis of `x` but that of its channels. */
export const axesAround = (x: Operand, format: string): number[] =>
  axesBetween(0, x.rank).toSpliced(channelAxisOf(x, format), 1);

/** A vector with a value for each channel, shaped to broadcast against `x`. */
export function perChannel(b: Builder, vector: Operand, x: Operand, format: string): Operand {
  const axis = channelAxisOf(x, format);
  const length = b.sizes.at(vector, 0);
  // A wrong length fails when it is broadcast, unless either it or the number of channels is 1.
  const fits = b.sizes.equal(length, b.sizes.at(x, axis));
  const checked = b.check(vector, fits, 'there must be one value for each channel');
  return axis === x.rank - 1 ? checked : b.reshape(checked, [length, ...x.dims.slice(2).map(() => 1)]);
}

const attrs = { T: attr.type(NUMBERS), data_format: attr.oneOf(['NHWC', 'NCHW'], 'NHWC') };
const inputs = { value: 'T', bias: { type: 'T', rank: 1 } };

export const BiasAdd = defineOp({
  name: 'BiasAdd',
  inputs,
  outputs: { output: 'T' },
  attrs,
  infer([x, bias], { data_format }) {
    if (x.rank < 2) throw invalid(`value must have rank 2 or more, not ${x.rank}`);
    const axis = channelAxisOf(x, data_format);
    const channels = mergeDims(x.dims[axis], bias.shape?.[0] ?? null, 'the numbers of channels and of biases');
    return [{ shape: x.dims.with(axis, channels) }];
  },
  expand: (b, [x, bias], { data_format }) => b.add(x, perChannel(b, bias, x, data_format)),
  vjp: (b, { attrs }, [dy]) => [() => dy, () => b.op('BiasAddGrad', [dy], attrs)],
});

export const BiasAddV1 = defineOp({
  name: 'BiasAddV1',
  inputs,
  outputs: { output: 'T' },
  attrs: { T: attrs.T },
  expand: (b, operands) => b.op(BiasAdd, operands),
});

export const BiasAddGrad = defineOp({
  name: 'BiasAddGrad',
  inputs: { out_backprop: 'T' },
  outputs: { output: 'T' },
  attrs,
  infer: ([dy], { data_format }) => [{ shape: [dy.shape?.[channelAxisOf(dy, data_format)] ?? null] }],
  expand: (b, [dy], { data_format }) => b.sum(dy, axesAround(dy, data_format)),
});
