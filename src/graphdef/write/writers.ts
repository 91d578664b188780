import { attr } from '../../graph/attrs.js';
import type { AttrsOf } from '../../graph/op.js';
import { type Check, PartitionedCall } from '../../ops/core.js';
import { writeAttr } from '../attrs.js';
import { textLiteral } from '../tensors.js';
import { type Writer, type Writers, Written } from './builder.js';

const check: Writer<AttrsOf<typeof Check>> = (b, [x, ok], { message }) => {
  b.isStateful = true;
  if (ok instanceof Written && ok.isControl) return b.identity(x, { after: [ok.node] });
  const assertion = b.node('Assert', [ok, textLiteral(message)], { attr: { T: writeAttr(attr.types(), ['string']) } });
  return b.identity(x, { after: [assertion] });
};

const call: Writer<AttrsOf<typeof PartitionedCall>> = (b, args, attrs) => {
  const { isStateful } = b.functions.add(attrs.f);
  const op = isStateful ? { ...PartitionedCall, name: 'StatefulPartitionedCall', effect: true } : PartitionedCall;
  return b.write(
    op,
    args,
    attrs,
    attrs.f.results.map(({ value }) => value),
  );
};

export const writers: Writers = { Check: check, PartitionedCall: call };
