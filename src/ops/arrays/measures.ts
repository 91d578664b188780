import { attr } from '../../graph/attrs.js';
import { INDICES } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import { dimProduct } from '../../graph/shape.js';

const measuring = { T: attr.type(), out_type: attr.type(INDICES, 'int32') };

export const Shape = defineOp({
  name: 'Shape',
  inputs: { input: 'T' },
  outputs: { output: 'out_type' },
  attrs: measuring,
  infer: ([{ shape }]) => [{ shape: [shape?.length ?? null], elements: shape ?? undefined }],
});

export const ShapeN = defineOp({
  name: 'ShapeN',
  inputs: { input: { type: 'T', count: 'N' } },
  outputs: { output: { type: 'out_type', count: 'N' } },
  attrs: measuring,
  expand: (b, inputs, { out_type }) => inputs.map((x) => b.op(Shape, [x], { out_type })),
});

export const Size = defineOp({
  name: 'Size',
  inputs: { input: 'T' },
  outputs: { output: 'out_type' },
  attrs: measuring,
  infer: ([{ shape }]) => [{ shape: [], elements: shape ? [dimProduct(shape)] : undefined }],
  expand: (b, [x], { out_type }) => b.reduce('Prod', b.op(Shape, [x], { out_type }), [0]),
});

export const Rank = defineOp({
  name: 'Rank',
  inputs: { input: 'T' },
  outputs: { output: 'int32' },
  attrs: { T: attr.type() },
  expand: (b, [x]) => b.reshape(b.op(Shape, [b.op(Shape, [x])]), []),
});
