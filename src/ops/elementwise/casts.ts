import { attr } from '../../graph/attrs.js';
import { isInexact } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { inferElementwise, whenKnown } from './follow.js';

export const Cast = defineOp({
  name: 'Cast',
  inputs: { x: 'SrcT' },
  outputs: { y: 'DstT' },
  attrs: { SrcT: attr.type(), DstT: attr.type(), Truncate: attr.bool(false) },
  elementwise: true,
  infer: (inputs, { DstT }) => inferElementwise(inputs, DstT, DstT === 'bool' ? whenKnown(Boolean) : (x) => x),
  vjp: (b, { attrs: { SrcT, DstT } }, [dy]) => (isInexact(SrcT) && isInexact(DstT) ? [() => b.cast(dy, SrcT)] : []),
});
