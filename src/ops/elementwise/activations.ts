import { attr } from '../../graph/attrs.js';
import { FLOATS, INEXACT, REALS } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { computedIn, conj, mapping, slope, unary } from './family.js';
import { inferElementwise } from './follow.js';

const SELU_SCALE = 1.0507009873554805;
const SELU_DEPTH = 1.7580993408473768;

const FORWARD = [['features'], 'activations'] as const;
const FROM_FEATURES = [['gradients', 'features'], 'backprops'] as const;
const FROM_OUTPUTS = [['gradients', 'outputs'], 'backprops'] as const;

export const Sigmoid = defineOp({
  name: 'Sigmoid',
  ...unary(INEXACT),
  expand: computedIn('float32', (b, [x]) => b.op('Reciprocal', [b.add(b.exp(b.neg(x)), 1)])),
  vjp: (b, { outputs: [y] }, [dy]) => [() => b.op('SigmoidGrad', [conj(b, y), dy])],
});

export const SigmoidGrad = defineOp({
  name: 'SigmoidGrad',
  ...mapping(INEXACT, ['y', 'dy'], 'z'),
  expand: (b, [y, dy]) => b.mul(b.mul(dy, y), b.sub(1, y)),
});

export const Relu = defineOp({
  name: 'Relu',
  ...mapping(REALS, ...FORWARD),
  expand: (b, [x]) => b.maximum(x, 0),
  vjp: (b, { outputs: [y] }, [dy]) => [() => b.op('ReluGrad', [dy, y])],
});

/** A product, as in TensorFlow: an infinite gradient at a dead unit gives NaN. */
export const ReluGrad = defineOp({
  name: 'ReluGrad',
  ...mapping(REALS, ...FROM_FEATURES),
  expand: (b, [dy, x]) => b.mul(dy, b.cast(b.greater(x, 0), x.dtype)),
});

export const Relu6 = defineOp({
  name: 'Relu6',
  ...mapping(REALS, ...FORWARD),
  expand: (b, [x]) => b.op('ClipByValue', [x, 0, 6]),
  vjp: (b, { outputs: [y] }, [dy]) => [() => b.op('Relu6Grad', [dy, y])],
});

export const Relu6Grad = defineOp({
  name: 'Relu6Grad',
  ...mapping(REALS, ...FROM_FEATURES),
  expand: (b, [dy, x]) => b.mul(dy, b.cast(b.and(b.greater(x, 0), b.less(x, 6)), x.dtype)),
});

const leakyAttrs = { alpha: attr.float(0.2), T: attr.type(FLOATS, 'float32') };

export const LeakyRelu = defineOp({
  name: 'LeakyRelu',
  inputs: { features: 'T' },
  outputs: { activations: 'T' },
  attrs: leakyAttrs,
  elementwise: true,
  infer: (inputs, { T }) => inferElementwise(inputs, T),
  expand: (b, [x], attrs) => b.op('LeakyReluGrad', [x, x], attrs),
  vjp: (b, { inputs: [x], attrs }, [dy]) => [() => b.op('LeakyReluGrad', [dy, x], attrs)],
});

export const LeakyReluGrad = defineOp({
  name: 'LeakyReluGrad',
  inputs: { gradients: 'T', features: 'T' },
  outputs: { backprops: 'T' },
  attrs: leakyAttrs,
  elementwise: true,
  infer: (inputs, { T }) => inferElementwise(inputs, T),
  expand: (b, [dy, x], { alpha }) => b.mul(dy, b.select(b.greater(x, 0), b.scalar(1, x.dtype), alpha)),
});

/** TensorFlow.js's converter fuses a leaky ReLU with a learned slope into this op. */
export const Prelu = defineOp({
  name: 'Prelu',
  ...mapping(FLOATS, ['x', 'alpha'], 'output'),
  internal: true,
  expand: (b, [x, alpha]) => b.mul(x, b.select(b.greater(x, 0), 1, alpha)),
});

export const Elu = defineOp({
  name: 'Elu',
  ...mapping(FLOATS, ...FORWARD),
  expand: (b, [x]) => b.select(b.less(x, 0), b.op('Expm1', [x]), x),
  vjp: (b, { outputs: [y] }, [dy]) => [() => b.op('EluGrad', [dy, y])],
});

export const EluGrad = defineOp({
  name: 'EluGrad',
  ...mapping(FLOATS, ...FROM_OUTPUTS),
  expand: (b, [dy, y]) => b.mul(dy, b.select(b.less(y, 0), b.add(y, 1), 1)),
});

export const Selu = defineOp({
  name: 'Selu',
  ...mapping(FLOATS, ...FORWARD),
  expand: (b, [x]) => b.select(b.less(x, 0), b.mul(b.op('Expm1', [x]), SELU_DEPTH), b.mul(x, SELU_SCALE)),
  vjp: (b, { outputs: [y] }, [dy]) => [() => b.op('SeluGrad', [dy, y])],
});

export const SeluGrad = defineOp({
  name: 'SeluGrad',
  ...mapping(FLOATS, ...FROM_OUTPUTS),
  expand: (b, [dy, y]) => b.mul(dy, b.select(b.less(y, 0), b.add(y, SELU_DEPTH), SELU_SCALE)),
});

export const Softplus = defineOp({
  name: 'Softplus',
  ...mapping(FLOATS, ...FORWARD),
  expand: computedIn('float32', (b, [x]) => b.add(b.maximum(x, 0), b.op('Log1p', [b.exp(b.neg(b.abs(x)))]))),
  vjp: slope((b, x) => b.op(Sigmoid, [x])),
});

export const SoftplusGrad = defineOp({
  name: 'SoftplusGrad',
  ...mapping(FLOATS, ...FROM_FEATURES),
  expand: (b, [dy, x]) => b.mul(dy, b.op(Sigmoid, [x])),
});

export const Softsign = defineOp({
  name: 'Softsign',
  ...mapping(FLOATS, ...FORWARD),
  expand: (b, [x]) => b.div(x, b.add(b.abs(x), 1)),
  vjp: (b, { inputs: [x] }, [dy]) => [() => b.op('SoftsignGrad', [dy, x])],
});

export const SoftsignGrad = defineOp({
  name: 'SoftsignGrad',
  ...mapping(FLOATS, ...FROM_FEATURES),
  expand: (b, [dy, x]) => b.div(dy, b.square(b.add(b.abs(x), 1))),
});
