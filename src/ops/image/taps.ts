import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import type { Extent } from '../../graph/sizes.js';

/** Resamples one axis of a batch of images: each output is a weighted sum of inputs. Both are `[outputs, taps]`. */
export interface Taps {
  readonly indices: Operand;
  readonly weights: Operand;
}

const weigh = (b: Builder, x: Operand, weights: Operand, axis: number): Operand =>
  b.mul(x, b.reshape(b.cast(weights, x.dtype), [...b.sizes.of(weights), ...(axis === 1 ? [1, 1] : [1])]));

/** Applies taps along the height, and then others along the width. */
export function resample(b: Builder, images: Operand, taps: readonly Taps[]): Operand {
  return taps.reduce(
    (x, { indices, weights }, i) => b.sum(weigh(b, b.gather(x, indices, i + 1), weights, i + 1), [i + 2]),
    images,
  );
}

/** The transpose of `resample`, for images of this height and width. */
export function resampleTransposed(b: Builder, dy: Operand, taps: readonly Taps[], sizes: readonly Extent[]): Operand {
  return taps.reduce((x, { indices, weights }, i) => {
    const axis = i + 1;
    const shares = weigh(b, b.expandDims(x, axis + 1), weights, axis);
    const leading = b.transpose(shares, axis === 1 ? [1, 2, 0, 3, 4] : [2, 3, 0, 1, 4]);
    return b.moveAxis(b.op('UnsortedSegmentSum', [leading, indices, sizes[i]]), 0, axis);
  }, dy);
}

/** Scales the weights of each output so that they add up to 1, unless they are all but 0. */
export function normalised(b: Builder, weights: Operand): Operand {
  const total = b.sum(weights, [1], true);
  return b.select(b.less(b.abs(total), 1e-35), 0, b.div(weights, total));
}
