import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import { formatType } from '../../graph/shape.js';
import type { Sliding } from '../../ops/nn/window.js';
import { build, operandOf } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { alongRow, type PerAxis, perAxis, readSliding, windowAttrs } from './window.js';

export interface PoolOptions {
  /** The window's size. */
  readonly window: PerAxis;
  /** How far the window moves at each step. By default its own size. */
  readonly strides?: PerAxis;
  /** As for `conv2d`, and by default `'valid'`. The padding never counts towards a result. */
  readonly padding?: 'same' | 'valid';
}

function slide(b: Builder, op: string, x: Operand, window: readonly number[], sliding: Sliding): Operand {
  if (window.length === 1) return b.squeeze(slide(b, op, b.expandDims(x, 1), [1, ...window], alongRow(sliding)), [1]);
  const { strides, padding } = windowAttrs(sliding);
  return b.op(window.length === 3 ? `${op}3D` : op, [x], { ksize: [1, ...window, 1], strides, padding });
}

function pool(caller: string, op: string, images: Tensor, options: PoolOptions): Tensor {
  const {
    window,
    strides = window,
    padding = 'valid',
  } = checkOptions(caller, options, ['window', 'strides', 'padding']);
  const x = operandOf(images);
  const axes = x.shape ? x.rank - 2 : Array.isArray(window) ? window.length : 2;
  if (axes < 1 || axes > 3) {
    throw invalid(`${caller} takes [batch, 1 to 3 spatial axes, channels], not ${formatType(x)}`);
  }
  if (padding !== 'same' && padding !== 'valid') {
    throw invalid(`${caller}: padding must be 'same' or 'valid', not ${JSON.stringify(padding)}`);
  }
  const sizes = perAxis(caller, 'window', window, axes);
  return build((b) => slide(b, op, x, sizes, readSliding(caller, { strides, padding }, axes)));
}

/**
 * The largest element in each window of `[batch, ...spatial, channels]`, with one to three spatial axes.
 * Of equal maxima the first gets the gradient; in three dimensions all do, as in TensorFlow.
 * @example maxPool(images, { window: 2 }); // half as high and as wide
 */
export function maxPool(x: Tensor, options: PoolOptions): Tensor {
  return pool('maxPool', 'MaxPool', x, options);
}

/** The mean of each window of `[batch, ...spatial, channels]`, with one to three spatial axes. */
export function avgPool(x: Tensor, options: PoolOptions): Tensor {
  return pool('avgPool', 'AvgPool', x, options);
}
