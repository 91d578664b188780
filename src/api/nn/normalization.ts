import { checkOptions } from '../../graph/options.js';
import { apply } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';

export interface LocalResponseNormOptions {
  /** How many channels on either side count. By default 5. */
  readonly radius?: number;
  /** By default 1. */
  readonly bias?: number;
  /** By default 1. */
  readonly alpha?: number;
  /** By default 0.5. */
  readonly beta?: number;
}

/** Divides `[batch, height, width, channels]` by `(bias + alpha * the sum of squares of nearby channels) ** beta`. */
export function localResponseNorm(x: Tensor, options: LocalResponseNormOptions = {}): Tensor {
  const { radius, ...rest } = checkOptions('nn.localResponseNorm', options, ['radius', 'bias', 'alpha', 'beta']);
  return apply('LRN', [x], { depth_radius: radius, ...rest });
}
