import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { FLOATS, isFloat, REALS } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { type BatchedApplication, defineOp, type Inferred, type Rules } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { unknownDims } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { onlyFirstIsBatched } from '../arrays/examples.js';
import { requireShape } from '../arrays/extents.js';
import { asOneBatch } from '../nn/layout.js';
import {
  blend,
  ceil,
  clamp,
  coordinates,
  floor,
  heightAndWidth,
  IMAGES,
  nearest,
  real,
  resizedShape,
  SIZE,
  toIndex,
} from './images.js';
import { KERNELS, type Kernel, keys } from './kernels.js';
import { normalised, resample, resampleTransposed, type Taps } from './taps.js';

export type Alignment = { readonly align_corners: boolean; readonly half_pixel_centers?: boolean };

/** One axis of a resize. */
interface Stretch extends Alignment {
  readonly from: Extent;
  readonly to: Extent;
  /** The distance in the input between two outputs. */
  readonly step: Operand;
}

function stretchesOf(b: Builder, from: readonly Extent[], to: readonly Extent[], alignment: Alignment): Stretch[] {
  const { sizes } = b;
  return from.map((size, i) => {
    const end = alignment.align_corners ? sizes.min(sizes.sub(sizes.min(size, to[i]), 1), 1) : 0;
    const step = b.div(real(b, sizes.sub(size, end)), real(b, sizes.sub(to[i], end)));
    return { ...alignment, from: size, to: to[i], step };
  });
}

const spatialSizes = (b: Builder, images: Operand): readonly Extent[] => b.sizes.of(images).slice(1, 3);

const stretchesTo = (b: Builder, images: Operand, size: Operand, alignment: Alignment): Stretch[] =>
  stretchesOf(b, spatialSizes(b, images), heightAndWidth(b, size), alignment);

/** Where in the input each output lies. */
function sources(b: Builder, { to, step, half_pixel_centers }: Stretch): Operand {
  const places = coordinates(b, to);
  return half_pixel_centers ? b.sub(b.mul(b.add(places, 0.5), step), 0.5) : b.mul(places, step);
}

function nearestIndices(b: Builder, stretch: Stretch): Operand {
  const { from, to, step, align_corners, half_pixel_centers } = stretch;
  const places = half_pixel_centers ? b.mul(b.add(coordinates(b, to), 0.5), step) : sources(b, stretch);
  return toIndex(b, (align_corners ? nearest : floor)(b, places), from);
}

/** The two inputs around each output, and how far it is from the first. */
function neighbours(b: Builder, stretch: Stretch): { around: Operand[]; fraction: Operand } {
  const places = sources(b, stretch);
  const around = [floor, ceil].map((round) => toIndex(b, round(b, places), stretch.from));
  return { around, fraction: b.sub(places, floor(b, places)) };
}

function nearestTaps(b: Builder, stretch: Stretch): Taps {
  return { indices: b.expandDims(nearestIndices(b, stretch), 1), weights: b.fill([stretch.to, 1], 1, 'float32') };
}

function linearTaps(b: Builder, stretch: Stretch): Taps {
  const { around, fraction } = neighbours(b, stretch);
  return { indices: b.stack(around, 1), weights: b.stack([b.sub(1, fraction), fraction], 1) };
}

/** TensorFlow looks cubic weights up in a table of this many steps from one pixel to the next. */
const CUBIC_STEPS = 1024;

function cubicTaps(b: Builder, stretch: Stretch): Taps {
  const offsets = [-1, 0, 1, 2];
  const places = b.expandDims(sources(b, stretch), 1);
  const fraction = b.div(b.op('Rint', [b.mul(b.sub(places, floor(b, places)), CUBIC_STEPS)]), CUBIC_STEPS);
  const wanted = b.add(floor(b, places), offsets);
  const indices = toIndex(b, wanted, stretch.from);
  const weights = keys(stretch.half_pixel_centers ? -0.5 : -0.75).weight(b, b.abs(b.sub(fraction, offsets)));
  if (!stretch.half_pixel_centers) return { indices, weights };
  return { indices, weights: normalised(b, b.select(b.equal(b.cast(indices, 'float32'), wanted), weights, 0)) };
}

/** For each output, `count` whole coordinates from its `first` on. */
const runsFrom = (b: Builder, first: Operand, count: Operand): Operand =>
  b.add(first, coordinates(b, b.cast(count, 'int32')));

function areaTaps(b: Builder, { from, to, step }: Stretch): Taps {
  const places = b.expandDims(coordinates(b, to), 1);
  const [start, end] = [places, b.add(places, 1)].map((edge) => b.mul(edge, step));
  const pixels = runsFrom(b, floor(b, start), b.add(ceil(b, step), 1));
  const covered = b.maximum(b.sub(b.minimum(b.add(pixels, 1), end), b.maximum(pixels, start)), 0);
  // A spare tap repeats the last one, lest it read a NaN that lies outside the area.
  return { indices: toIndex(b, b.minimum(pixels, b.sub(ceil(b, end), 1)), from), weights: b.div(covered, step) };
}

function batchResize(b: Builder, application: BatchedApplication): Operand | undefined {
  const {
    op,
    inputs: [examples, ...rest],
    attrs,
  } = application;
  if (!onlyFirstIsBatched(application)) return undefined;
  return asOneBatch(b, [examples], ([images]) => b.op(op, [images, ...rest], attrs));
}

function inferResize([images, size]: readonly Operand[], alignment: Partial<Alignment>): Inferred[] {
  if (alignment.align_corners && alignment.half_pixel_centers) {
    throw invalid('align_corners and half_pixel_centers cannot both be true');
  }
  return [{ shape: resizedShape(images, size) }];
}

const alignmentAttrs = { align_corners: attr.bool(false), half_pixel_centers: attr.bool(false) };

const resizing = {
  inputs: { images: IMAGES, size: SIZE },
  outputs: { resized_images: 'float32' },
  attrs: { T: attr.type(REALS), ...alignmentAttrs },
  sized: true,
  infer: inferResize,
  batch: batchResize,
};

type TapsOf = (b: Builder, stretch: Stretch) => Taps;

const byTaps = (tapsOf: TapsOf): Rules<Alignment> => ({
  expand: (b, [images, size], alignment) =>
    resample(
      b,
      b.cast(images, 'float32'),
      stretchesTo(b, images, size, alignment).map((each) => tapsOf(b, each)),
    ),
});

function unresize(b: Builder, dy: Operand, sizes: readonly Extent[], alignment: Alignment, tapsOf: TapsOf): Operand {
  const taps = stretchesOf(b, sizes, spatialSizes(b, dy), alignment).map((each) => tapsOf(b, each));
  return resampleTransposed(b, dy, taps, sizes);
}

const resizingGradient = (tapsOf: TapsOf) => ({
  inputs: { grads: { type: 'float32', rank: 4 }, original_image: IMAGES },
  outputs: { output: 'T' },
  attrs: { T: attr.type(FLOATS), ...alignmentAttrs },
  sized: true,
  infer: ([, images]: readonly Operand[]): Inferred[] => [{ shape: images.shape ?? unknownDims(4) }],
  expand: (b: Builder, [dy, images]: readonly Operand[], alignment: Alignment): Operand =>
    b.cast(unresize(b, dy, spatialSizes(b, images), alignment, tapsOf), images.dtype),
});

export const ResizeBilinear = defineOp({
  name: 'ResizeBilinear',
  ...resizing,
  expand(b, [images, size], alignment) {
    const [rows, columns] = stretchesTo(b, images, size, alignment).map((each) => neighbours(b, each));
    const [top, bottom] = rows.around.map((row) => {
      const line = b.gather(images, row, 1);
      const [left, right] = columns.around.map((column) => b.cast(b.gather(line, column, 2), 'float32'));
      return blend(b, left, right, b.expandDims(columns.fraction, 1));
    });
    return blend(b, top, bottom, b.reshape(rows.fraction, [-1, 1, 1]));
  },
  vjp: (b, { inputs: [images], attrs }, [dy]) => [
    () => (isFloat(images.dtype) ? b.op('ResizeBilinearGrad', [dy, images], attrs) : undefined),
  ],
});

export const ResizeBilinearGrad = defineOp({ name: 'ResizeBilinearGrad', ...resizingGradient(linearTaps) });
export const ResizeBicubic = defineOp({ name: 'ResizeBicubic', ...resizing, ...byTaps(cubicTaps) });
export const ResizeBicubicGrad = defineOp({ name: 'ResizeBicubicGrad', ...resizingGradient(cubicTaps) });

export const ResizeArea = defineOp({
  name: 'ResizeArea',
  ...resizing,
  attrs: { T: attr.type(REALS), align_corners: alignmentAttrs.align_corners },
  ...byTaps(areaTaps),
});

export const ResizeNearestNeighbor = defineOp({
  name: 'ResizeNearestNeighbor',
  ...resizing,
  outputs: { resized_images: 'T' },
  expand: (b, [images, size], alignment) =>
    stretchesTo(b, images, size, alignment).reduceRight(
      (x, each, i) => b.gather(x, nearestIndices(b, each), i + 1),
      images,
    ),
  vjp: (b, { inputs: [images], attrs }, [dy]) => [
    () => b.op('ResizeNearestNeighborGrad', [dy, spatialSizes(b, images)], attrs),
  ],
});

export const ResizeNearestNeighborGrad = defineOp({
  name: 'ResizeNearestNeighborGrad',
  ...resizing,
  inputs: { grads: IMAGES, size: SIZE },
  outputs: { output: 'T' },
  expand: (b, [dy, size], alignment) => unresize(b, dy, heightAndWidth(b, size), alignment, nearestTaps),
});

/** One axis of `ScaleAndTranslate`. */
interface Placement {
  readonly from: Extent;
  readonly to: Extent;
  readonly scale: Operand;
  readonly shift: Operand;
}

/** To antialias, the kernel is widened as much as the image shrinks. */
function kernelTaps(b: Builder, { from, to, scale, shift }: Placement, kernel: Kernel, antialias: boolean): Taps {
  const step = b.div(1, b.check(scale, b.greater(scale, 0), 'the scale must be positive'));
  const width = antialias ? b.maximum(step, 1) : b.scalar(1, 'float32');
  const reach = b.mul(width, kernel.radius);
  const centres = b.sub(b.mul(b.add(b.expandDims(coordinates(b, to), 1), 0.5), step), b.mul(shift, step));
  const [first, last] = [ceil(b, b.sub(b.sub(centres, reach), 0.5)), floor(b, b.sub(b.add(centres, reach), 0.5))].map(
    (end) => clamp(b, end, 0, real(b, b.sizes.sub(from, 1))),
  );
  const pixels = runsFrom(b, first, b.minimum(b.add(b.mul(ceil(b, reach), 2), 1), real(b, from)));
  const weights = kernel.weight(b, b.abs(b.mul(b.sub(b.add(pixels, 0.5), centres), b.div(1, width))));
  const isInside = b.and(b.greaterEqual(centres, 0), b.lessEqual(centres, real(b, from)));
  const counts = b.and(isInside, b.lessEqual(pixels, last));
  return { indices: toIndex(b, b.minimum(pixels, last), from), weights: normalised(b, b.select(counts, weights, 0)) };
}

export const ScaleAndTranslate = defineOp({
  name: 'ScaleAndTranslate',
  ...resizing,
  inputs: { ...resizing.inputs, scale: 'float32', translation: 'float32' },
  attrs: {
    T: attr.type(REALS),
    kernel_type: attr.oneOf(Object.keys(KERNELS) as (keyof typeof KERNELS)[], 'lanczos3'),
    antialias: attr.bool(true),
  },
  infer([images, size, scale, translation]) {
    requireShape('scale', scale, [2]);
    requireShape('translation', translation, [2]);
    return [{ shape: resizedShape(images, size) }];
  },
  expand(b, [images, size, ...pairs], { kernel_type, antialias }) {
    const [scales, shifts] = pairs.map((pair) => b.execute('Unpack', [b.op('StopGradient', [pair])], { num: 2 }));
    const taps = heightAndWidth(b, size).map((to, i) => {
      const placement = { from: b.sizes.at(images, i + 1), to, scale: scales[i], shift: shifts[i] };
      return kernelTaps(b, placement, KERNELS[kernel_type], antialias);
    });
    return resample(b, b.cast(images, 'float32'), taps);
  },
});
