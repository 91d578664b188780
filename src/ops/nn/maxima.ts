import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { finiteRange, isFloat, REALS, type Scalar } from '../../graph/dtype.js';
import { defineOp } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { elementCount, mergeShapes } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { checkSizes } from './general-convolution.js';
import { type Pooling, pool, pooledShape, poolingAttrs, poolSweeps } from './general-pooling.js';
import { offsetsOf, padImages, patchesOf, sliceTap } from './patches.js';

// Where the maxima of a pool lie, which is where their gradients go. Images have their channels first.

const NOWHERE = 2 ** 31 - 1;
/** Each tap that is compared with the maxima costs three nodes. */
const MOST_TAPS_COMPARED = 9;

/** What no element is less than. */
const leastOf = ({ dtype }: Operand): Scalar => (isFloat(dtype) ? Number.NEGATIVE_INFINITY : finiteRange(dtype)[0]);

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
    const least = leastOf(x);
    const values = patchesOf(b, x, sweeps, least);
    const isNumber = b.equal(values, values);
    const isMaximum = b.equal(values, b.reduce('Max', b.select(isNumber, values, least), [2], true));
    const isFirstNan = b.and(b.not(isNumber), b.equal(places, b.reduce('Min', places, [2], true)));
    return b.reduce('Min', b.select(b.or(isMaximum, isFirstNan), places, NOWHERE), [2]);
  },
});

/** The index at which each plane of a batch starts, shaped to broadcast against it. */
export function planeStarts(b: Builder, x: Operand): Operand {
  const [batch, channels, ...spatial] = b.sizes.of(x);
  const starts = b.mul(b.range(0, b.sizes.mul(batch, channels)), b.sizes.product(spatial));
  return b.reshape(starts, [batch, channels, ...spatial.map(() => 1)]);
}

/** `WindowArgmax` as indices into the whole of `x`, flattened. Knowing the `maxima` makes small windows faster. */
export function flatArgmax(b: Builder, x: Operand, pooling: Pooling, maxima?: Operand): Operand {
  const sizes = b.sizes.of(x);
  const sweeps = poolSweeps(b, pooling, sizes);
  const startsInImage = sweeps.every(({ before }) => before === 0);
  if (!maxima || !startsInImage || elementCount(pooling.window) > MOST_TAPS_COMPARED) {
    return b.add(b.op(WindowArgmax, [x], pooling), planeStarts(b, x));
  }
  const steps = sweeps.map((_, axis) => b.sizes.product(sizes.slice(axis + 3)));
  const corners = sweeps.reduce(
    (starts, { stops, stride }, axis) => {
      const along = b.mul(b.range(0, stops), b.sizes.mul(stride, steps[axis]));
      return b.add(starts, b.reshape(along, [stops, ...sweeps.slice(axis + 1).map(() => 1)]));
    },
    planeStarts(b, x),
  );
  const distance = (offsets: readonly number[]): Extent =>
    offsets.reduce<Extent>((sum, offset, axis) => b.sizes.add(sum, b.sizes.mul(offset, steps[axis])), 0);

  const padded = padImages(b, x, sweeps, leastOf(x));
  const taps = offsetsOf(sweeps);
  // The first tap keeps its place if it is NaN, or if the window has nothing finite. The last needs no comparison.
  const isMaximum = (tap: number): Operand => {
    const values = sliceTap(b, padded, sweeps, taps[tap]);
    if (tap > 0) return b.equal(values, maxima);
    return b.not(b.and(b.less(values, maxima), b.greater(maxima, finiteRange(x.dtype)[0])));
  };
  const within = taps
    .map(distance)
    .reduceRight((later, own, tap) => b.select(isMaximum(tap), b.sizes.scalarLike(own, corners), later));
  return b.add(corners, within);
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
  expand(b, [x, y, dy], pooling) {
    const sizes = b.sizes.of(x);
    const places = flatArgmax(b, x, pooling, y);
    const checked = checkSizes(b, dy, b.sizes.of(places));
    return b.reshape(b.op('UnsortedSegmentSum', [checked, places, b.sizes.product(sizes)]), sizes);
  },
  vjp: (b, { inputs: [x], attrs }, [ddx]) => [undefined, undefined, () => pickAtMaxima(b, x, ddx, attrs)],
});
