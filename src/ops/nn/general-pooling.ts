import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { FLOATS, finiteRange, isFloat, REALS } from '../../graph/dtype.js';
import { type BatchedApplication, defineOp, type Inferred } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { mergeShapes, type Shape } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { examplesOf } from '../arrays/examples.js';
import { checkSizes } from './general-convolution.js';
import { asOneBatch, Layout } from './layout.js';
import { patchesOf, stopsOf } from './patches.js';
import { inferStops, type Sliding, type Sweep, slidingAttrs, sweepsOf } from './window.js';

// The ops that TensorFlow's pools expand to: channels first, any number of spatial axes.

export type Pooling = Sliding & { readonly window: readonly number[] };

const poolingAttrs = { ...slidingAttrs, window: attr.ints() };
const NOWHERE = 2 ** 31 - 1;

export const poolSweeps = (b: Builder, pooling: Pooling, sizes: readonly Extent[]): Sweep[] =>
  sweepsOf(b, pooling, sizes.slice(2), pooling.window);

export function pooledShape(
  shape: Shape,
  pooling: Pooling,
  layout = new Layout(pooling.window.length + 2, true),
): Shape {
  const image = layout.dims(shape);
  return layout.join({ ...image, spatial: inferStops(pooling, image.spatial, pooling.window) });
}

/** The batch rule of an op whose inputs are all batches of images. */
export function batchImages(b: Builder, application: BatchedApplication): Operand {
  const examples = application.inputs.map((_, i) => examplesOf(b, application, i));
  return asOneBatch(b, examples, (batches) => b.op(application.op, batches, application.attrs));
}

const pool = {
  inputs: { input: 'T' },
  outputs: { output: 'T' },
  internal: true,
  sized: true,
  infer: ([x]: readonly Operand[], pooling: Pooling): Inferred[] => [{ shape: pooledShape(x.shape, pooling) }],
  batch: batchImages,
};

/** NaN is passed over, and no result is below the lowest finite value, as in TensorFlow's MaxPool. */
export function finiteFromBelow(b: Builder, x: Operand): Operand {
  const [lowest] = finiteRange(x.dtype);
  return isFloat(x.dtype) ? b.select(b.greater(x, lowest), x, lowest) : x;
}

export const WindowMax = defineOp({
  name: 'WindowMax',
  ...pool,
  attrs: { T: attr.type(REALS), ...poolingAttrs },
  expand(b, [x], pooling) {
    const sweeps = poolSweeps(b, pooling, b.sizes.of(x));
    return b.reduce('Max', patchesOf(b, finiteFromBelow(b, x), sweeps, finiteRange(x.dtype)[0]), [2]);
  },
  vjp: (b, { inputs: [x], outputs: [y], attrs }, [dy]) => [() => b.op('WindowMaxGrad', [x, y, dy], attrs)],
});

/** Where each window has its first maximum, as an index into the flattened plane. A NaN wins only if it comes first. */
export const WindowArgmax = defineOp({
  name: 'WindowArgmax',
  ...pool,
  outputs: { output: 'int32' },
  attrs: { T: attr.type(REALS), ...poolingAttrs },
  expand(b, [x], pooling) {
    const sizes = b.sizes.of(x);
    const sweeps = poolSweeps(b, pooling, sizes);
    const plane = b.reshape(b.range(0, b.sizes.product(sizes.slice(2))), [1, 1, ...sizes.slice(2)]);
    const places = patchesOf(b, plane, sweeps, NOWHERE);
    const least = isFloat(x.dtype) ? Number.NEGATIVE_INFINITY : finiteRange(x.dtype)[0];
    const values = patchesOf(b, x, sweeps, least);
    const isNumber = b.equal(values, values);
    const isMaximum = b.equal(values, b.reduce('Max', b.select(isNumber, values, least), [2], true));
    const isFirstNan = b.and(b.not(isNumber), b.equal(places, b.reduce('Min', places, [2], true)));
    return b.reduce('Min', b.select(b.or(isMaximum, isFirstNan), places, NOWHERE), [2]);
  },
});

/** `WindowArgmax` as indices into the whole of `x`, flattened. */
function flatArgmax(b: Builder, x: Operand, pooling: Pooling): Operand {
  const [batch, channels, ...spatial] = b.sizes.of(x);
  const starts = b.mul(b.range(0, b.sizes.mul(batch, channels)), b.sizes.product(spatial));
  return b.add(b.op(WindowArgmax, [x], pooling), b.reshape(starts, [batch, channels, ...spatial.map(() => 1)]));
}

/** For each window, the element of `values` that lies where `x` has its maximum. */
export function pickAtMaxima(b: Builder, x: Operand, values: Operand, pooling: Pooling): Operand {
  return b.gather(b.reshape(checkSizes(b, values, b.sizes.of(x)), [-1]), flatArgmax(b, x, pooling));
}

export const WindowMaxGrad = defineOp({
  name: 'WindowMaxGrad',
  ...pool,
  inputs: { input: 'T', maxima: 'T', grad: 'T' },
  attrs: { T: attr.type(REALS), ...poolingAttrs },
  infer([x, y, dy], pooling) {
    mergeShapes(pooledShape(x.shape, pooling), mergeShapes(y.shape, dy.shape));
    return [{ shape: x.shape }];
  },
  expand(b, [x, , dy], pooling) {
    const sizes = b.sizes.of(x);
    const places = flatArgmax(b, x, pooling);
    const checked = checkSizes(b, dy, b.sizes.of(places));
    return b.reshape(b.op('UnsortedSegmentSum', [checked, places, b.sizes.product(sizes)]), sizes);
  },
  vjp: (b, { inputs: [x], attrs }, [ddx]) => [undefined, undefined, () => pickAtMaxima(b, x, ddx, attrs)],
});

/** How many of the window's taps are in the image, and not in its padding, at each stop. */
function coverage(b: Builder, sweeps: readonly Sweep[], like: Operand): Operand {
  const counts = sweeps.map(({ size, taps, stride, before, after, stops }, axis) => {
    if (before === 0 && after === 0) return b.sizes.scalarLike(taps, { dtype: 'int32' });
    const starts = b.sub(b.mul(b.range(0, stops), stride), before);
    const inside = b.sub(b.minimum(b.add(starts, taps), size), b.maximum(starts, 0));
    return b.reshape(inside, [stops, ...sweeps.slice(axis + 1).map(() => 1)]);
  });
  return b.cast(
    counts.reduce((product, count) => b.mul(product, count)),
    like.dtype,
  );
}

/** The mean of the part of each window that is in the image. */
export const WindowMean = defineOp({
  name: 'WindowMean',
  ...pool,
  attrs: { T: attr.type(FLOATS), ...poolingAttrs },
  expand(b, [x], pooling) {
    const sweeps = poolSweeps(b, pooling, b.sizes.of(x));
    return b.div(b.sum(patchesOf(b, x, sweeps), [2]), coverage(b, sweeps, x));
  },
  vjp: (b, { inputs: [x], attrs }, [dy]) => [() => spreadMean(b, dy, b.sizes.of(x), attrs)],
});

/** The transpose of `WindowMean` on images of these sizes: a transposed convolution of each plane with ones. */
export function spreadMean(b: Builder, dy: Operand, sizes: readonly Extent[], pooling: Pooling): Operand {
  const { window, strides, dilations, padding, pads } = pooling;
  const [batch, channels, ...spatial] = sizes;
  const sweeps = poolSweeps(b, pooling, sizes);
  const shares = b.div(checkSizes(b, dy, [batch, channels, ...stopsOf(sweeps)]), coverage(b, sweeps, dy));
  const count = b.sizes.mul(batch, channels);
  const planes = b.reshape(shares, [count, 1, ...stopsOf(sweeps)]);
  const inputs = [[count, 1, ...spatial], b.fill([...window, 1, 1], 1, dy.dtype), planes];
  return b.reshape(b.op('ConvolutionInputGrad', inputs, { strides, dilations, padding, pads, groups: 1 }), sizes);
}
