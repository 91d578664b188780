import type { DType } from '../../graph/dtype.js';
import { checkOptions } from '../../graph/options.js';
import { axesBetween } from '../../graph/shape.js';
import type { Tensor } from '../../tracing/tensor.js';
import { ones, zeros } from '../arrays/index.js';
import { add, mul, rsqrt, square, sub } from '../elementwise/index.js';
import { mean } from '../reductions/index.js';
import { stopGradient } from '../transforms/index.js';

/** What a normalised value is multiplied by, and what is then added. Each has one element for each feature. */
export interface Norm {
  readonly scale: Tensor;
  readonly offset: Tensor;
}

/** The running averages of batch normalisation. They are state, not parameters: keep them out of `grad`. */
export interface BatchStats {
  readonly mean: Tensor;
  readonly variance: Tensor;
}

export interface NormalizeOptions {
  /** Added to the variance. By default 1e-5. */
  readonly epsilon?: number;
}

export interface BatchNormOptions extends NormalizeOptions {
  /** Normalises by the batch's own statistics, and moves the running ones towards them. */
  readonly training?: boolean;
  /** The share of the running statistics that a training step keeps. By default 0.99. */
  readonly momentum?: number;
}

const EPSILON = 1e-5;
const OVER_FEATURES = { axis: -1, keepDims: true };

/** A scale of ones and an offset of zeros. */
export function initNorm(features: number, options: { readonly dtype?: DType } = {}): Norm {
  return { scale: ones([features], options), offset: zeros([features], options) };
}

/** The first running statistics: mean 0 and variance 1. */
export function initBatchStats(features: number, options: { readonly dtype?: DType } = {}): BatchStats {
  return { mean: zeros([features], options), variance: ones([features], options) };
}

/** Gives each row along the last axis mean 0 and variance 1, then scales and shifts it. */
export function layerNorm(x: Tensor, { scale, offset }: Norm, options: NormalizeOptions = {}): Tensor {
  checkOptions('nn.layerNorm', options, ['epsilon']);
  return add(rmsNorm(sub(x, mean(x, OVER_FEATURES)), scale, options), offset);
}

/** Gives each row along the last axis a mean square of 1, then scales it. */
export function rmsNorm(x: Tensor, scale: Tensor, options: NormalizeOptions = {}): Tensor {
  const { epsilon = EPSILON } = checkOptions('nn.rmsNorm', options, ['epsilon']);
  return mul(mul(x, rsqrt(add(mean(square(x), OVER_FEATURES), epsilon))), scale);
}

/**
 * Normalises each feature (the last axis) over all other axes. Returns the result and the next running statistics.
 * @example const [y, nextStats] = nn.batchNorm(x, params.norm, stats, { training: true });
 */
export function batchNorm(
  x: Tensor,
  { scale, offset }: Norm,
  running: BatchStats,
  options: BatchNormOptions = {},
): [Tensor, BatchStats] {
  checkOptions('nn.batchNorm', options, ['training', 'momentum', 'epsilon']);
  const { training = false, momentum = 0.99, epsilon = EPSILON } = options;
  const axis = axesBetween(0, x.rank - 1);
  const center = training ? mean(x, { axis }) : running.mean;
  const centered = sub(x, center);
  const variance = training ? mean(square(centered), { axis }) : running.variance;
  const y = add(mul(centered, mul(rsqrt(add(variance, epsilon)), scale)), offset);
  if (!training) return [y, running];
  const blend = (old: Tensor, seen: Tensor): Tensor => add(mul(old, momentum), mul(stopGradient(seen), 1 - momentum));
  return [y, { mean: blend(running.mean, center), variance: blend(running.variance, variance) }];
}
