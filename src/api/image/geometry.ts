import type { Builder } from '../../graph/builder.js';
import { coerce } from '../../graph/coerce.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import { real } from '../../ops/image/images.js';
import { build, operandOf, type ShapeLike, toInput } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { onBatch, toBatch } from './batch.js';

/** Each method's own op, and its kernel for `ScaleAndTranslate`, which can antialias. */
const METHODS = {
  bilinear: { op: 'ResizeBilinear', kernel: 'triangle' },
  nearest: { op: 'ResizeNearestNeighbor', kernel: undefined },
  bicubic: { op: 'ResizeBicubic', kernel: 'keyscubic' },
  area: { op: 'ResizeArea', kernel: undefined },
  lanczos3: { op: undefined, kernel: 'lanczos3' },
  lanczos5: { op: undefined, kernel: 'lanczos5' },
  gaussian: { op: undefined, kernel: 'gaussian' },
  mitchellcubic: { op: undefined, kernel: 'mitchellcubic' },
};

function oneOf<T extends string>(caller: string, name: string, value: T, allowed: readonly string[]): T {
  if (allowed.includes(value)) return value;
  throw invalid(`${caller}: ${name} must be one of ${allowed.join(', ')}, not ${JSON.stringify(value)}`);
}

const sizeOf = (b: Builder, size: ShapeLike): Operand => coerce(b, toInput(size), 'int32');

export interface ResizeOptions {
  /** By default `'bilinear'`. */
  readonly method?: keyof typeof METHODS;
  /** Blurs as much as the image shrinks, so that every pixel counts. `'nearest'` and `'area'` ignore it. */
  readonly antialias?: boolean;
  /** Aligns the centres of the corner pixels, rather than the outer edges of the images. */
  readonly alignCorners?: boolean;
}

/**
 * Resizes an image `[height, width, channels]`, or a batch of them, to `size`, a height and a width. The result is
 * float32, except that `'nearest'` keeps the dtype.
 * @example image.resize(photo, [224, 224], { antialias: true });
 */
export function resize(images: Tensor, size: ShapeLike, options: ResizeOptions = {}): Tensor {
  const caller = 'image.resize';
  checkOptions(caller, options, ['method', 'antialias', 'alignCorners']);
  const { method = 'bilinear', antialias = false, alignCorners = false } = options;
  const { op, kernel } = METHODS[oneOf(caller, 'method', method, Object.keys(METHODS))];
  return onBatch(caller, images, (b, x) => {
    const target = sizeOf(b, size);
    if (op && !(antialias && kernel)) {
      const half_pixel_centers = method === 'area' ? undefined : !alignCorners;
      return b.op(op, [x, target], { align_corners: alignCorners, half_pixel_centers });
    }
    if (alignCorners) throw invalid(`${caller} cannot align corners with ${op ? 'antialias' : `the method ${method}`}`);
    const scale = b.div(
      b.cast(target, 'float32'),
      [1, 2].map((axis) => real(b, b.sizes.at(x, axis))),
    );
    return b.op('ScaleAndTranslate', [x, target, scale, [0, 0]], { kernel_type: kernel, antialias });
  });
}

export interface SampleOptions {
  /** By default `'bilinear'`. */
  readonly method?: 'bilinear' | 'nearest';
  /** The value outside the image. By default 0. */
  readonly fill?: number;
}

export interface CropAndResizeOptions extends SampleOptions {
  /** The image of the batch that each box is in, as int32. It is needed unless there is one image. */
  readonly indices?: Tensor;
}

/**
 * Cuts out boxes and resizes each to `size`, giving float32 `[boxes, height, width, channels]`. A box is a row
 * `[top, left, bottom, right]`, where 0 and 1 are the centres of the first and the last pixel.
 */
export function cropAndResize(
  images: Tensor,
  boxes: Tensor,
  size: ShapeLike,
  options: CropAndResizeOptions = {},
): Tensor {
  const caller = 'image.cropAndResize';
  const { indices, method, fill } = checkOptions(caller, options, ['indices', 'method', 'fill']);
  return build((b) => {
    const [x, corners] = [toBatch(b, caller, images), operandOf(boxes)];
    const allInFirst = (): Operand => {
      const isAlone = b.sizes.equal(b.sizes.at(x, 0), 1);
      return b.check(
        b.fill([b.sizes.at(corners, 0)], 0, 'int32'),
        isAlone,
        `${caller} needs indices for a batch of images`,
      );
    };
    const inputs = [x, corners, indices ? operandOf(indices) : allInFirst(), sizeOf(b, size)];
    return b.op('CropAndResize', inputs, { method, extrapolation_value: fill });
  });
}

export interface TransformOptions extends SampleOptions {
  /** The result's height and width. By default the image's. */
  readonly size?: ShapeLike;
  /** What lies outside the image. By default `'constant'`, which is `fill`. */
  readonly outside?: 'constant' | 'nearest' | 'reflect' | 'wrap';
}

/**
 * Warps images. `transforms` holds 8 numbers `[a, b, c, d, e, f, g, h]`, or such a row for each image: the result's
 * pixel at `(x, y)` is read from `((a x + b y + c) / k, (d x + e y + f) / k)`, where `k = g x + h y + 1`.
 */
export function transform(images: Tensor, transforms: Tensor, options: TransformOptions = {}): Tensor {
  const caller = 'image.transform';
  checkOptions(caller, options, ['size', 'method', 'outside', 'fill']);
  const { size, method = 'bilinear', outside = 'constant', fill = 0 } = options;
  const attrs = {
    interpolation: oneOf(caller, 'method', method, ['bilinear', 'nearest']).toUpperCase(),
    fill_mode: oneOf(caller, 'outside', outside, ['constant', 'nearest', 'reflect', 'wrap']).toUpperCase(),
  };
  return onBatch(caller, images, (b, x) => {
    const given = operandOf(transforms);
    const rows = given.shape?.length === 1 ? b.expandDims(given, 0) : given;
    return b.op(
      'ImageProjectiveTransformV3',
      [x, rows, size ? sizeOf(b, size) : b.sizes.of(x).slice(1, 3), fill],
      attrs,
    );
  });
}
