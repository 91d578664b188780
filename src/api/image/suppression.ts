import { checkOptions } from '../../graph/options.js';
import { buildAll, operandOf, type SizeLike, type TensorLike, toInput } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';

export interface NonMaxSuppressionOptions {
  /** The most boxes to keep. By default there is no limit. */
  readonly limit?: SizeLike;
  /** A box is dropped if its intersection over union with a kept one is above this. By default 0.5. */
  readonly iouThreshold?: TensorLike;
  /** A box is dropped unless its score is above this. */
  readonly scoreThreshold?: TensorLike;
  /** If positive, an overlap multiplies a score by `exp(-iou² / (2 * softSigma))`, in place of `iouThreshold`. */
  readonly softSigma?: number;
  /** Pads the results with zeros up to `limit`, so that their shapes are fixed. */
  readonly pad?: boolean;
}

export interface Suppressed {
  /** The rows of the kept boxes, best first. */
  readonly indices: Tensor;
  readonly scores: Tensor;
  /** How many boxes were kept. */
  readonly count: Tensor;
}

/** Keeps the best of each cluster of overlapping boxes. A box is a row `[y1, x1, y2, x2]` of opposite corners. */
export function nonMaxSuppression(boxes: Tensor, scores: Tensor, options: NonMaxSuppressionOptions = {}): Suppressed {
  checkOptions('image.nonMaxSuppression', options, ['limit', 'iouThreshold', 'scoreThreshold', 'softSigma', 'pad']);
  const { limit, iouThreshold = 0.5, scoreThreshold = Number.NEGATIVE_INFINITY, softSigma = 0, pad } = options;
  const [indices, kept, count] = buildAll((b) => {
    const [corners, values] = [boxes, scores].map(operandOf);
    const most = limit === undefined ? b.op('Size', [values]) : toInput(limit);
    const thresholds = [iouThreshold, scoreThreshold, softSigma].map(toInput);
    return b.execute('NonMaxSuppressionV5', [corners, values, most, ...thresholds], { pad_to_max_output_size: pad });
  });
  return { indices, scores: kept, count };
}
