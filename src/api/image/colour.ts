import { isFloat } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { formatType, mayEqual } from '../../graph/shape.js';
import { apply, build, operandOf, type TensorLike } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';

/** Turns floats `[..., 3]` of red, green and blue into hue, saturation and value. The first two are from 0 to 1. */
export function rgbToHsv(images: Tensor): Tensor {
  return apply('RGBToHSV', [images]);
}

/** The inverse of `rgbToHsv`. */
export function hsvToRgb(images: Tensor): Tensor {
  return apply('HSVToRGB', [images]);
}

/** The luma of floats `[..., 3]`, as `[..., 1]`, with TensorFlow's weights. */
export function rgbToGrayscale(images: Tensor): Tensor {
  const x = operandOf(images);
  if (!isFloat(x.dtype) || x.shape?.length === 0 || !mayEqual(x.shape?.at(-1) ?? null, 3)) {
    throw invalid(`image.rgbToGrayscale takes floats with 3 channels, not ${formatType(x)}`);
  }
  return build((b) => b.sum(b.mul(x, [0.2989, 0.587, 0.114]), [-1], true));
}

/** Rotates the hue of RGB floats by `delta` turns. */
export function adjustHue(images: Tensor, delta: TensorLike): Tensor {
  return apply('AdjustHue', [images, delta]);
}

/** Multiplies the saturation of RGB floats by `factor`, up to full saturation. */
export function adjustSaturation(images: Tensor, factor: TensorLike): Tensor {
  return apply('AdjustSaturation', [images, factor]);
}

/** Multiplies each float's distance from the mean of its image's channel by `factor`. */
export function adjustContrast(images: Tensor, factor: TensorLike): Tensor {
  return apply('AdjustContrastv2', [images, factor]);
}
