import { replay } from '../graph/replay.js';
import { PartitionedCall } from '../ops/core.js';
import { on, rewrite } from './rewrite.js';

/** Puts each function's body in place of its call, so that other passes see across it. */
export const inlineCalls = rewrite('inline-calls', [
  on(PartitionedCall, ({ inputs, attrs }, b) => replay(b, attrs.f, inputs)),
]);
