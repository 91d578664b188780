import { attr } from '../graph/attrs.js';
import { escapeControls, formatTensor } from '../graph/format.js';
import { formatLocation, userLine } from '../graph/location.js';
import { defineOp } from '../graph/op.js';

/** Passes `x` through, and shows it on stderr. Files get its expansion, which shows nothing. */
export const DebugPrint = defineOp({
  name: 'DebugPrint',
  inputs: { x: 'T' },
  outputs: { y: 'T' },
  attrs: { T: attr.type(), label: attr.string('') },
  effect: true,
  prints: true,
  internal: true,
  // The values of `x` are not followed, or inference would bypass the print.
  infer: ([{ shape }]) => [{ shape }],
  expand: (_, [x]) => x,
  vjp: (_b, _, [dy]) => [() => dy],
  batch: (b, { op, inputs, attrs }) => b.execute(op, inputs, attrs),
  onHost: ({ location, attrs: { label } }) => ({
    run([x]) {
      const at = location ?? userLine();
      const heading = [at && formatLocation(at), label].filter(Boolean).join(' ');
      console.error('%s: %s', escapeControls(heading), formatTensor(x));
      return [x];
    },
  }),
});
