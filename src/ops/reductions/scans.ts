import { type AttrSpec, attr } from '../../graph/attrs.js';
import { type DType, INDICES, NUMBERS } from '../../graph/dtype.js';
import { defineOp, type OpDefinition } from '../../graph/op.js';
import { normalizeAxis } from '../../graph/shape.js';
import { pastBatchAxis } from './family.js';

type Flag = AttrSpec<boolean>;
type Signature = Omit<OpDefinition<{ exclusive: Flag; reverse: Flag; T: AttrSpec; Tidx: AttrSpec }>, 'name'>;

/** The signature, the inference and the batching of an op that gives each partial result along an axis. */
function cumulative(dtypes: readonly DType[]): Signature {
  return {
    inputs: { x: 'T', axis: { type: 'Tidx', rank: 0, constant: true } },
    outputs: { out: 'T' },
    attrs: {
      exclusive: attr.bool(false),
      reverse: attr.bool(false),
      T: attr.type(dtypes),
      Tidx: attr.type(INDICES, 'int32'),
    },
    infer([x, axis]) {
      if (x.shape && axis.knownInts) normalizeAxis(axis.int, x.rank);
      return [{ shape: x.shape }];
    },
    batch: (b, { op, inputs: [x, axis], batched, attrs: { exclusive, reverse } }) =>
      batched[1] ? undefined : b.op(op, [x, pastBatchAxis(b, axis, x.rank - 1)], { exclusive, reverse }),
  };
}

export const Cumsum = defineOp({
  name: 'Cumsum',
  ...cumulative(NUMBERS),
  vjp: (b, { inputs: [, axis], attrs: { exclusive, reverse } }, [dy]) => [
    () => b.op('Cumsum', [dy, axis], { exclusive, reverse: !reverse }),
  ],
});
