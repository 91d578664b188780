import { type AttrSpec, attr } from '../../graph/attrs.js';
import type { DType } from '../../graph/dtype.js';
import type { OpDefinition } from '../../graph/op.js';
import { broadcastShapes } from '../../graph/shape.js';

type Signature = Omit<OpDefinition<{ T: AttrSpec<DType> }>, 'name'>;

/** The signature and the inference of an op that maps each element of one tensor. */
export function unary(dtypes: readonly DType[], input = 'x', output = 'y'): Signature {
  return {
    inputs: { [input]: 'T' },
    outputs: { [output]: 'T' },
    attrs: { T: attr.type(dtypes) },
    elementwise: true,
    infer: ([{ shape }]) => [{ shape }],
  };
}

/** The signature and the inference of an op that combines the elements of two tensors, which broadcast. */
export function binary(dtypes: readonly DType[]): Signature {
  return {
    inputs: { x: 'T', y: 'T' },
    outputs: { z: 'T' },
    attrs: { T: attr.type(dtypes) },
    elementwise: true,
    infer: ([x, y]) => [{ shape: broadcastShapes(x.shape, y.shape) }],
  };
}
