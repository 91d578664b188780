import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import { type Dim, isKnown } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';

export type Padding = 'SAME' | 'VALID' | 'EXPLICIT';

/** How a window moves over the spatial axes of an image. */
export type Sliding = {
  readonly strides: readonly number[];
  readonly dilations: readonly number[];
  readonly padding: Padding;
  /** Before and after each axis in turn. All are 0 unless the padding is `EXPLICIT`. */
  readonly pads: readonly number[];
};

/** The attributes in which an internal op holds a `Sliding`. */
export const slidingAttrs = {
  strides: attr.ints(),
  dilations: attr.ints(),
  padding: attr.oneOf(['SAME', 'VALID', 'EXPLICIT']),
  pads: attr.ints(),
};

/** A window's path along one axis. */
export interface Sweep {
  readonly size: Extent;
  /** The number of elements that the window reads. */
  readonly taps: Extent;
  readonly stride: number;
  readonly dilation: number;
  /** The distance that the window covers, gaps included. */
  readonly span: Extent;
  readonly before: Extent;
  readonly after: Extent;
  /** The size with its padding. */
  readonly padded: Extent;
  /** The number of places where the window stops: the size of the output. */
  readonly stops: Extent;
}

export const spanOf = ({ sizes }: Builder, taps: Extent, dilation: number): Extent =>
  sizes.sub(sizes.mul(taps, dilation), dilation - 1);

/** The path of a window of `window` taps over spatial axes of these sizes. */
export function sweepsOf(b: Builder, sliding: Sliding, image: readonly Extent[], window: readonly Extent[]): Sweep[] {
  const { sizes } = b;
  return image.map((size, axis) => {
    const [taps, stride, dilation] = [window[axis], sliding.strides[axis], sliding.dilations[axis]];
    const span = spanOf(b, taps, dilation);
    const sweep = { size, taps, stride, dilation, span };
    if (sliding.padding !== 'SAME') {
      const [before, after] = sliding.pads.slice(2 * axis);
      const padded = sizes.add(size, before + after);
      return { ...sweep, before, after, padded, stops: sizes.add(sizes.floorDiv(sizes.sub(padded, span), stride), 1) };
    }
    const stops = sizes.ceilDiv(size, stride);
    const reach = (): Extent => sizes.add(sizes.mul(sizes.sub(stops, 1), stride), span);
    const total = stride === 1 || span === 1 ? sizes.sub(span, 1) : sizes.max(sizes.sub(reach(), size), 0);
    const before = sizes.floorDiv(total, 2);
    return { ...sweep, before, after: sizes.sub(total, before), padded: sizes.add(size, total), stops };
  });
}

/** What inference knows of the number of stops along each axis. */
export function inferStops(sliding: Sliding, image: readonly Dim[], window: readonly Dim[]): Dim[] {
  return image.map((size, axis) => {
    const [taps, stride] = [window[axis], sliding.strides[axis]];
    if (isKnown(taps) && taps < 1) throw invalid(`a window's sizes must be positive, not ${taps}`);
    if (sliding.padding === 'SAME') return isKnown(size) ? Math.ceil(size / stride) : stride === 1 ? size : null;
    if (!isKnown(taps)) return null;
    const span = (taps - 1) * sliding.dilations[axis] + 1;
    const padding = sliding.pads[2 * axis] + sliding.pads[2 * axis + 1];
    if (!isKnown(size)) return stride === 1 && padding === span - 1 ? size : null;
    if (size + padding < span) throw invalid(`a window of ${span} does not fit in a size of ${size + padding}`);
    return Math.floor((size + padding - span) / stride) + 1;
  });
}
