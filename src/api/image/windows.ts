import type { GivenAttrs } from '../../graph/attrs.js';
import { invalid } from '../../graph/errors.js';
import { checkOptions } from '../../graph/options.js';
import { operandOf } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { type PerAxis, perAxis, readSliding, windowAttrs } from '../nn/window.js';
import { onBatch } from './batch.js';

export interface DilateOptions {
  readonly strides?: PerAxis;
  /** The distance between the pixels that the window reads. By default 1. */
  readonly dilations?: PerAxis;
  /** As for `conv2d`, and by default `'valid'`. */
  readonly padding?: 'same' | 'valid';
}

export interface PatchOptions extends DilateOptions {
  /** The size of a patch, and by default the `strides` too. */
  readonly window: PerAxis;
}

const OPTIONS = ['strides', 'dilations', 'padding'] as const;

function spacing(caller: string, options: DilateOptions): GivenAttrs {
  const { strides, dilations, padding } = windowAttrs(readSliding(caller, options, 2));
  if (padding === 'EXPLICIT') throw invalid(`${caller}: padding must be 'same' or 'valid'`);
  return { strides, rates: dilations, padding };
}

/**
 * Replaces the channels at each stop of a window by all that it covers, flattened by row, column and channel.
 * @example image.extractPatches(photo, { window: 16 }); // [224, 224, 3] gives [14, 14, 768]
 */
export function extractPatches(images: Tensor, options: PatchOptions): Tensor {
  const caller = 'image.extractPatches';
  const { window, strides = window } = checkOptions(caller, options, ['window', ...OPTIONS]);
  const attrs = {
    ksizes: [1, ...perAxis(caller, 'window', window, 2), 1],
    ...spacing(caller, { ...options, strides }),
  };
  return onBatch(caller, images, (b, x) => b.op('ExtractImagePatches', [x], attrs));
}

/** Greyscale dilation: the largest sum of a pixel and a filter `[height, width, channels]`. `strides` defaults to 1. */
export function dilate(images: Tensor, filter: Tensor, options: DilateOptions = {}): Tensor {
  const caller = 'image.dilate';
  const attrs = spacing(caller, checkOptions(caller, options, OPTIONS));
  return onBatch(caller, images, (b, x) => b.op('Dilation2D', [x, operandOf(filter)], attrs));
}
