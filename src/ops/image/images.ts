import type { Builder } from '../../graph/builder.js';
import type { Input } from '../../graph/coerce.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { type Dim, isKnown, unknownDims } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { allOf, requireShape } from '../arrays/extents.js';

/** The port of a batch `[batch, height, width, channels]`. */
export const IMAGES = { type: 'T', rank: 4 };
/** The port of a height and a width. */
export const SIZE = { type: 'int32', rank: 1, constant: true };

const NOT_POSITIVE = 'the height and the width must be positive';

/** The shape of `images` with the height and the width that `size` holds. */
export function resizedShape(images: Operand, size: Operand): Dim[] {
  requireShape('the size', size, [2]);
  const spatial = size.elements ?? unknownDims(2);
  if (spatial.some((dim) => isKnown(dim) && dim < 1)) throw invalid(NOT_POSITIVE);
  return (images.shape ?? unknownDims(4)).toSpliced(1, 2, ...spatial);
}

export function heightAndWidth(b: Builder, size: Operand): readonly Extent[] {
  const pair = b.reshape(size, [2]);
  const isPositive = allOf(
    b,
    b.sizes.unpack(pair).map((each) => b.sizes.lessEqual(1, each)),
  );
  return b.sizes.unpack(b.check(pair, isPositive, NOT_POSITIVE));
}

/** Coordinates are float32 whatever the image is, as in TensorFlow, since their rounding decides which pixel is read. */
export const real = (b: Builder, size: Extent): Operand => b.sizes.scalarLike(size, { dtype: 'float32' });
export const coordinates = (b: Builder, count: Extent): Operand => b.cast(b.range(0, count), 'float32');

export const floor = (b: Builder, x: Operand): Operand => b.op('Floor', [x]);
export const ceil = (b: Builder, x: Operand): Operand => b.op('Ceil', [x]);
export const clamp = (b: Builder, x: Operand, low: Input, high: Input): Operand => b.minimum(b.maximum(x, low), high);

/** Rounds halves away from zero. */
export function nearest(b: Builder, x: Operand): Operand {
  const below = floor(b, x);
  const fraction = b.sub(x, below);
  const isUp = b.or(b.greater(fraction, 0.5), b.and(b.equal(fraction, 0.5), b.greater(x, 0)));
  return b.add(below, b.cast(isUp, x.dtype));
}

/** A whole coordinate as an index into an axis of this size. One outside it reads the edge, and so does NaN. */
export function toIndex(b: Builder, coordinate: Operand, size: Extent): Operand {
  const inside = b.minimum(b.select(b.greater(coordinate, 0), coordinate, 0), real(b, b.sizes.sub(size, 1)));
  return b.cast(inside, 'int32');
}

/** Goes a `fraction` of the way from one value to another. Between equal values it is exact. */
export const blend = (b: Builder, from: Operand, to: Operand, fraction: Operand): Operand =>
  b.add(from, b.mul(b.sub(to, from), fraction));
