import { attr } from '../../graph/attrs.js';
import { defineOp } from '../../graph/op.js';

/**
 * The random key of a graph whose file had stateful random ops. `compile` puts in its place a variable that each call
 * advances, and formats write a random op of their own. As in TensorFlow, seeds that are both 0 mean no seed.
 */
export const HiddenKey = defineOp({
  name: 'HiddenKey',
  inputs: {},
  outputs: { key: 'int32' },
  attrs: { seed: attr.int(0), seed2: attr.int(0) },
  effect: true,
  internal: true,
  infer: () => [{ shape: [2] }],
});
