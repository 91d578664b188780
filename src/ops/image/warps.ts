import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { REALS } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { mayEqual, mergeDims } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { requireShape } from '../arrays/extents.js';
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

/** Reads pixels from a batch of images, at coordinates that broadcast to `[count, height, width]`. */
class Sampler {
  readonly height: Extent;
  readonly width: Extent;
  readonly #b: Builder;
  readonly #pixels: Operand;
  readonly #firstRows: Operand;

  /** `chosen` says which image each of the `count` results reads. */
  constructor(b: Builder, images: Operand, chosen: Operand) {
    const [batch, height, width, channels] = b.sizes.of(images);
    this.height = height;
    this.width = width;
    this.#b = b;
    this.#pixels = b.reshape(images, [b.sizes.product([batch, height, width]), channels]);
    this.#firstRows = b.expandDims(b.expandDims(b.mul(chosen, height), 1), 2);
  }

  /** The pixels at whole coordinates. Outside the image it is the nearest edge. */
  read(y: Operand, x: Operand): Operand {
    const b = this.#b;
    const rows = b.add(this.#firstRows, toIndex(b, y, this.height));
    return b.gather(this.#pixels, b.add(b.mul(rows, this.width), toIndex(b, x, this.width)));
  }

  /** A mask for what `read` gives. */
  contains(y: Operand, x: Operand): Operand {
    const b = this.#b;
    const within = (place: Operand, size: Extent): Operand =>
      b.and(b.greaterEqual(place, 0), b.lessEqual(place, real(b, b.sizes.sub(size, 1))));
    return b.expandDims(b.and(within(y, this.height), within(x, this.width)), 3);
  }
}

/** `count` coordinates from `start` to `end` of each box, in an axis of this size. A lone one lies in the middle. */
function across(b: Builder, start: Operand, end: Operand, size: Extent, count: Extent): Operand {
  const [last, gaps] = [size, count].map((each) => real(b, b.sizes.sub(each, 1)));
  const step = b.div(b.mul(b.sub(end, start), last), b.maximum(gaps, 1));
  const spread = b.add(b.mul(start, last), b.mul(coordinates(b, count), step));
  return b.select(b.greater(gaps, 0), spread, b.mul(b.mul(b.add(start, end), 0.5), last));
}

export const CropAndResize = defineOp({
  name: 'CropAndResize',
  inputs: { image: IMAGES, boxes: 'float32', box_ind: { type: 'int32', rank: 1 }, crop_size: SIZE },
  outputs: { crops: 'float32' },
  attrs: {
    T: attr.type(REALS),
    method: attr.oneOf(['bilinear', 'nearest'], 'bilinear'),
    extrapolation_value: attr.float(0),
  },
  infer([images, boxes, chosen, size]) {
    requireShape('boxes', boxes, [null, 4]);
    const count = mergeDims(boxes.shape?.[0] ?? null, chosen.shape?.[0] ?? null, 'the numbers of boxes and of indices');
    return [{ shape: resizedShape(images, size).with(0, count) }];
  },
  expand(b, [images, boxes, chosen, size], { method, extrapolation_value }) {
    const isInBatch = b.and(b.greaterEqual(chosen, 0), b.less(chosen, b.sizes.at(images, 0)));
    const matched = b.check(
      chosen,
      b.sizes.equal(b.sizes.at(chosen, 0), b.sizes.at(boxes, 0)),
      'each box needs one index',
    );
    const sampler = new Sampler(b, images, b.check(matched, isInBatch, "a box's index is not that of an image"));
    const finite = b.check(boxes, b.op('IsFinite', [boxes]), 'the boxes must be finite');
    const [top, left, bottom, right] = b.execute('Split', [1, finite], { num_split: 4 });
    const [height, width] = heightAndWidth(b, size);
    const y = b.expandDims(across(b, top, bottom, sampler.height, height), 2);
    const x = b.expandDims(across(b, left, right, sampler.width, width), 1);

    const read = (row: Operand, column: Operand): Operand => b.cast(sampler.read(row, column), 'float32');
    const between = (place: Operand, at: (whole: Operand) => Operand): Operand =>
      blend(b, at(floor(b, place)), at(ceil(b, place)), b.expandDims(b.sub(place, floor(b, place)), 3));
    const crops =
      method === 'nearest'
        ? read(nearest(b, y), nearest(b, x))
        : between(y, (row) => between(x, (column) => read(row, column)));
    return b.select(sampler.contains(y, x), crops, extrapolation_value);
  },
});

/** Brings a coordinate into an axis of `size` pixels, whose last is at `last`. */
type Fold = (b: Builder, place: Operand, size: Operand, last: Operand) => Operand;

const FOLDS = {
  CONSTANT: (_, place) => place,
  NEAREST: (b, place, _, last) => clamp(b, place, 0, last),
  REFLECT(b, place, size, last) {
    const period = b.mul(size, 2);
    const distance = b.sub(b.abs(place), b.mul(period, floor(b, b.div(b.abs(place), period))));
    const before = b.select(b.greater(distance, size), b.sub(period, distance), b.sub(distance, 1));
    const after = b.select(b.less(distance, size), distance, b.sub(b.sub(period, distance), 1));
    return clamp(b, b.select(b.less(place, 0), before, after), 0, last);
  },
  // TensorFlow counts turns of `size - 1` pixels, and then takes off `size` for each.
  WRAP(b, place, size, last) {
    const turns = floor(b, b.div(b.abs(place), b.maximum(last, 1)));
    const moves = b.select(b.less(place, 0), b.add(turns, 1), b.select(b.greater(place, last), b.neg(turns), 0));
    return clamp(b, b.add(place, b.mul(moves, size)), 0, last);
  },
} satisfies Record<string, Fold>;

const projectionInputs = { images: { type: 'dtype', rank: 4 }, transforms: 'float32', output_shape: SIZE };

const projecting = {
  outputs: { transformed_images: 'dtype' },
  attrs: {
    dtype: attr.type(REALS),
    interpolation: attr.oneOf(['NEAREST', 'BILINEAR']),
    fill_mode: attr.oneOf(['CONSTANT', 'NEAREST', 'REFLECT', 'WRAP'], 'CONSTANT'),
  },
};

export const ImageProjectiveTransformV3 = defineOp({
  name: 'ImageProjectiveTransformV3',
  inputs: { ...projectionInputs, fill_value: { type: 'float32', rank: 0 } },
  ...projecting,
  infer([images, transforms, size]) {
    requireShape('transforms', transforms, [null, 8]);
    const [shape, count] = [resizedShape(images, size), transforms.shape?.[0] ?? null];
    if (count !== 1 && !mayEqual(count, shape[0])) throw invalid('there must be one transform, or one for each image');
    return [{ shape }];
  },
  expand(b, [images, transforms, size, fillValue], { interpolation, fill_mode }) {
    const batch = b.sizes.at(images, 0);
    const sampler = new Sampler(b, images, b.range(0, batch));
    const matrices = b.reshape(b.broadcastTo(transforms, [batch, 8]), [batch, 8, 1]);
    const t = b.execute('Split', [1, matrices], { num_split: 8 });
    const [rows, columns] = heightAndWidth(b, size).map((count) => coordinates(b, count));
    const linear = (first: number): Operand =>
      b.add(b.mul(t[first], columns), b.mul(t[first + 1], b.expandDims(rows, 1)));
    const depth = b.add(linear(6), 1);
    const project = (first: number, extent: Extent): Operand => {
      const place = b.div(b.add(linear(first), t[first + 2]), b.select(b.equal(depth, 0), 1, depth));
      return FOLDS[fill_mode](b, place, real(b, extent), real(b, b.sizes.sub(extent, 1)));
    };
    const [x, y] = [project(0, sampler.width), project(3, sampler.height)];

    const fill = b.cast(fillValue, images.dtype);
    const read = (row: Operand, column: Operand): Operand =>
      b.select(sampler.contains(row, column), sampler.read(row, column), fill);
    const between = (place: Operand, at: (whole: Operand) => Operand): Operand => {
      const [below, above] = [floor(b, place), b.add(floor(b, place), 1)];
      const share = (whole: Operand, weight: Operand): Operand =>
        b.mul(b.expandDims(weight, 3), b.cast(at(whole), 'float32'));
      return b.add(share(below, b.sub(above, place)), share(above, b.sub(place, below)));
    };
    const warped =
      interpolation === 'NEAREST'
        ? read(nearest(b, y), nearest(b, x))
        : between(y, (row) => between(x, (column) => read(row, column)));
    return b.select(b.expandDims(b.equal(depth, 0), 3), fill, b.cast(warped, images.dtype));
  },
});

export const ImageProjectiveTransformV2 = defineOp({
  name: 'ImageProjectiveTransformV2',
  inputs: projectionInputs,
  ...projecting,
  expand: (b, inputs, attrs) => b.op(ImageProjectiveTransformV3, [...inputs, 0], attrs),
});
