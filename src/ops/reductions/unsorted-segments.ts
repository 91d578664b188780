import type { Builder } from '../../graph/builder.js';
import { NUMBERS, REALS } from '../../graph/dtype.js';
import { type Application, defineOp, type Gradients } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { conj } from '../elementwise/family.js';
import { gatherSegments, unsortedSegments } from './segment-family.js';

/** Tied extremes share the gradient equally. */
function extremeGradient(b: Builder, { inputs, outputs }: Application<unknown>, [dy]: readonly Operand[]): Gradients {
  const [x, ids, count] = inputs;
  return [
    () => {
      const isExtreme = b.equal(x, gatherSegments(b, outputs[0], ids));
      const ties = b.op('UnsortedSegmentSum', [b.cast(isExtreme, x.dtype), ids, count]);
      return b.select(isExtreme, gatherSegments(b, b.div(dy, b.maximum(ties, 1)), ids), 0);
    },
  ];
}

export const UnsortedSegmentSum = defineOp({
  name: 'UnsortedSegmentSum',
  ...unsortedSegments(NUMBERS),
  vjp: (b, { inputs: [, ids] }, [dy]) => [() => gatherSegments(b, dy, ids)],
});

export const UnsortedSegmentProd = defineOp({
  name: 'UnsortedSegmentProd',
  ...unsortedSegments(NUMBERS),
  // The product of the other factors is the whole divided by this one. A zero gets the product of those that are not
  // zero, unless it has company.
  vjp: (b, { inputs: [x, ids, count], outputs: [y] }, [dy]) => [
    () => {
      const isZero = b.equal(x, 0);
      const nonzero = b.select(isZero, 1, x);
      const zeros = b.op('UnsortedSegmentSum', [b.cast(isZero, 'int32'), ids, count]);
      const rest = b.select(b.greater(zeros, 1), 0, b.op('UnsortedSegmentProd', [nonzero, ids, count]));
      const others = b.select(isZero, gatherSegments(b, rest, ids), b.div(gatherSegments(b, y, ids), nonzero));
      return b.mul(gatherSegments(b, dy, ids), conj(b, others));
    },
  ],
});

/** Each segment starts at the lowest finite value, so that is what an empty one holds. NaN always wins. */
export const UnsortedSegmentMax = defineOp({
  name: 'UnsortedSegmentMax',
  ...unsortedSegments(REALS),
  vjp: extremeGradient,
});

/** Each segment starts at the highest finite value, so that is what an empty one holds. NaN always wins. */
export const UnsortedSegmentMin = defineOp({
  name: 'UnsortedSegmentMin',
  ...unsortedSegments(REALS),
  vjp: extremeGradient,
});
