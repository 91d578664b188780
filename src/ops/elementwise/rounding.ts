import { FLOATS, isInteger } from '../../graph/dtype.js';
import { defineOp, noGradient } from '../../graph/op.js';
import { mapping, SIGNED, unary, WIDE_FLOATS } from './family.js';
import { NAN, signedAs } from './formulas.js';

export const Floor = defineOp({ name: 'Floor', ...unary(FLOATS), vjp: noGradient });

export const Ceil = defineOp({
  name: 'Ceil',
  ...unary(FLOATS),
  expand: (b, [x]) => b.neg(b.op(Floor, [b.neg(x)])),
  vjp: noGradient,
});

/** Halves go to the even neighbour. */
export const Rint = defineOp({ name: 'Rint', ...unary(FLOATS), vjp: noGradient });

export const Round = defineOp({
  name: 'Round',
  ...unary(SIGNED, (x) => x),
  expand: (b, [x]) => (isInteger(x.dtype) ? x : b.op(Rint, [x])),
  vjp: noGradient,
});

/** The float that follows `x1` in the direction of `x2`. */
export const NextAfter = defineOp({
  name: 'NextAfter',
  ...mapping(WIDE_FLOATS, ['x1', 'x2'], 'output'),
  expand(b, [from, toward]) {
    const isUnordered = b.or(b.op('IsNan', [from]), b.op('IsNan', [toward]));
    const type = from.dtype === 'float32' ? 'int32' : 'int64';
    // Magnitudes are in the same order as their encodings.
    const word = b.op('Bitcast', [b.select(isUnordered, 0, b.abs(from))], { type });
    const side = b.select(b.equal(from, 0), toward, from);
    const step = b.select(b.equal(b.less(toward, from), b.less(side, 0)), b.scalar(1, type), -1);
    const next = signedAs(b, b.op('Bitcast', [b.add(word, step)], { type: from.dtype }), side);
    return b.select(isUnordered, NAN, b.select(b.equal(from, toward), toward, next));
  },
  vjp: (_b, _, [dy]) => [() => dy],
});
