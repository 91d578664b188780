import { attr } from '../graph/attrs.js';
import { invalid } from '../graph/errors.js';
import { defineOp, noGradient } from '../graph/op.js';
import { replay } from '../graph/replay.js';
import { checkArguments } from './control/blocks.js';

export const Const = defineOp({
  name: 'Const',
  inputs: {},
  outputs: { output: 'dtype' },
  attrs: { value: attr.tensor(), dtype: attr.type() },
  infer: (_, { value }) => [value],
});

/** How a file spells an input. In a graph an input is a parameter, so this is met only when one is left unfed. */
export const Placeholder = defineOp({
  name: 'Placeholder',
  inputs: {},
  outputs: { output: 'dtype' },
  attrs: { dtype: attr.type(), shape: attr.shape(null) },
  infer: (_, { shape }) => [{ shape }],
  expand() {
    throw invalid('a placeholder has no value', { hint: 'make it an input of the graph' });
  },
});

const passThrough = { inputs: { input: 'T' }, outputs: { output: 'T' }, attrs: { T: attr.type() }, elementwise: true };

export const Identity = defineOp({
  name: 'Identity',
  ...passThrough,
  expand: (_, [x]) => x,
  vjp: (_b, _, [dy]) => [() => dy],
});

export const StopGradient = defineOp({
  name: 'StopGradient',
  ...passThrough,
  expand: (_, [x]) => x,
  vjp: noGradient,
});

export const IdentityN = defineOp({
  name: 'IdentityN',
  inputs: { input: 'T' },
  outputs: { output: 'T' },
  attrs: { T: attr.types() },
  expand: (_, inputs) => inputs,
});

/** Passes `x` through, or fails the run unless `ok`. A format that cannot fail writes its expansion. */
export const Check = defineOp({
  name: 'Check',
  inputs: { x: 'T', ok: { type: 'bool', rank: 0 } },
  outputs: { y: 'T' },
  attrs: { T: attr.type(), message: attr.string() },
  effect: true,
  internal: true,
  // The values of `x` are not followed, or inference would bypass the check.
  infer: ([{ shape }]) => [{ shape }],
  expand: (_, [x]) => x,
  vjp: (_b, _, [dy]) => [() => dy],
  batch(b, { inputs: [x, ok], batched, attrs, size }) {
    const examples = batched[0] ? x : b.broadcastTo(x, [size, ...b.sizes.of(x)]);
    return b.check(examples, ok, attrs.message);
  },
});

export const PartitionedCall = defineOp({
  name: 'PartitionedCall',
  inputs: { args: 'Tin' },
  outputs: { output: 'Tout' },
  attrs: { Tin: attr.types(), Tout: attr.types(), f: attr.func() },
  expand(b, args, { f }) {
    checkArguments(f, args);
    return replay(b, f, args);
  },
});
