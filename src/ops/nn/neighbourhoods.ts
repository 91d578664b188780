import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { finiteRange, isFloat, NUMBERS, REALS } from '../../graph/dtype.js';
import { defineOp, type Inferred, type Rules } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, dimProduct, elementCount, mergeDims, unknownDims } from '../../graph/shape.js';
import { checkSizes } from './general-convolution.js';
import { batchImages, finiteFromBelow, type Pooling, poolSweeps } from './general-pooling.js';
import { Layout } from './layout.js';
import { overlapAdd, patchesOf, stopsOf, tapCount } from './patches.js';
import { inferStops, type Padding, type Sliding, type Sweep, sweepsOf } from './window.js';

// The ops that hand out the patches of an image, or take the maximum of each after adding a filter.

type Spacing = { readonly strides: readonly number[]; readonly rates?: readonly number[]; readonly padding: Padding };

const slidingOf = (layout: Layout, { strides, rates, padding }: Spacing): Sliding =>
  layout.sliding({ strides, dilations: rates, padding });

const spacingAttrs = { strides: attr.ints(), padding: attr.oneOf(['SAME', 'VALID']) };

function patchRules(rank: number): Rules<Spacing & { readonly ksizes: readonly number[] }> {
  const layout = new Layout(rank, false);
  const poolingOf = (attrs: Spacing & { readonly ksizes: readonly number[] }): Pooling => ({
    ...slidingOf(layout, attrs),
    window: layout.spatialPart(attrs.ksizes, 'ksizes'),
  });
  return {
    infer([x], attrs) {
      const [pooling, { batch, spatial, channels }] = [poolingOf(attrs), layout.dims(x.shape)];
      const depth = dimProduct([elementCount(pooling.window), channels]);
      return [{ shape: [batch, ...inferStops(pooling, spatial, pooling.window), depth] }];
    },
    expand(b, [images], attrs) {
      const x = layout.toChannelsFirst(b, images);
      const sizes = b.sizes.of(x);
      const sweeps = poolSweeps(b, poolingOf(attrs), sizes);
      const patches = b.transpose(patchesOf(b, x, sweeps), [0, ...axesBetween(3, rank + 1), 2, 1]);
      return b.reshape(patches, [sizes[0], ...stopsOf(sweeps), b.sizes.mul(tapCount(b, sweeps), sizes[1])]);
    },
    batch: batchImages as Rules<Spacing>['batch'],
  };
}

export const ExtractImagePatches = defineOp({
  name: 'ExtractImagePatches',
  inputs: { images: 'T' },
  outputs: { patches: 'T' },
  attrs: { T: attr.type([...NUMBERS, 'bool']), ksizes: attr.ints(), rates: attr.ints(), ...spacingAttrs },
  ...patchRules(4),
});

export const ExtractVolumePatches = defineOp({
  name: 'ExtractVolumePatches',
  inputs: { input: 'T' },
  outputs: { patches: 'T' },
  attrs: { T: attr.type(REALS), ksizes: attr.ints(), ...spacingAttrs },
  ...patchRules(5),
});

const NHWC = new Layout(4, false);

/** Each patch plus the filter, as `[batch, channels, taps, ...stops]`. Taps outside the image have the lowest value. */
function raisedPatches(
  b: Builder,
  images: Operand,
  filter: Operand,
  attrs: Spacing,
): { sums: Operand; sweeps: Sweep[] } {
  const x = NHWC.toChannelsFirst(b, images);
  const [, channels, ...spatial] = b.sizes.of(x);
  const sweeps = sweepsOf(b, slidingOf(NHWC, attrs), spatial, b.sizes.of(filter));
  const heights = b.reshape(b.transpose(filter, [2, 0, 1]), [channels, tapCount(b, sweeps), 1, 1]);
  if (isFloat(x.dtype)) {
    return { sums: finiteFromBelow(b, b.add(patchesOf(b, x, sweeps, Number.NEGATIVE_INFINITY), heights)), sweeps };
  }
  const isInside = b.equal(patchesOf(b, b.fill([1, 1, ...spatial], 1, 'int32'), sweeps), 1);
  return { sums: b.select(isInside, b.add(patchesOf(b, x, sweeps), heights), finiteRange(x.dtype)[0]), sweeps };
}

/** The gradient of `raisedPatches`: that of each output goes to its first highest tap. */
function toHighestTaps(
  b: Builder,
  [images, filter, gradient]: readonly Operand[],
  attrs: Spacing,
): { shares: Operand; sweeps: Sweep[] } {
  const { sums, sweeps } = raisedPatches(b, images, filter, attrs);
  const highest = b.op('ArgMax', [sums, 2], { output_type: 'int32' });
  const dy = checkSizes(b, NHWC.toChannelsFirst(b, gradient), b.sizes.of(highest));
  const isHighest = b.equal(b.expandDims(highest, 2), b.reshape(b.range(0, tapCount(b, sweeps)), [-1, 1, 1]));
  return { shares: b.select(isHighest, b.expandDims(dy, 2), 0), sweeps };
}

const dilationInputs = { input: { type: 'T', rank: 4 }, filter: { type: 'T', rank: 3 } };
const dilating = { attrs: { T: attr.type(REALS), rates: attr.ints(), ...spacingAttrs }, sized: true };
const gradientInputs = { ...dilationInputs, out_backprop: { type: 'T', rank: 4 } };

export const Dilation2D = defineOp({
  name: 'Dilation2D',
  inputs: dilationInputs,
  outputs: { output: 'T' },
  ...dilating,
  infer([x, filter], attrs): Inferred[] {
    const [{ batch, spatial, channels }, window] = [NHWC.dims(x.shape), filter.shape ?? unknownDims(3)];
    const depth = mergeDims(channels, window[2], "the input's and the filter's channels");
    return [{ shape: [batch, ...inferStops(slidingOf(NHWC, attrs), spatial, window), depth] }];
  },
  expand: (b, [x, filter], attrs) =>
    NHWC.fromChannelsFirst(b, b.reduce('Max', raisedPatches(b, x, filter, attrs).sums, [2])),
  vjp: (b, { inputs, attrs }, [dy]) =>
    ['Dilation2DBackpropInput', 'Dilation2DBackpropFilter'].map((op) => () => b.op(op, [...inputs, dy], attrs)),
});

export const Dilation2DBackpropInput = defineOp({
  name: 'Dilation2DBackpropInput',
  inputs: gradientInputs,
  outputs: { in_backprop: 'T' },
  ...dilating,
  infer: ([x]) => [{ shape: x.shape }],
  expand(b, inputs, attrs) {
    const { shares, sweeps } = toHighestTaps(b, inputs, attrs);
    return NHWC.fromChannelsFirst(b, overlapAdd(b, shares, sweeps));
  },
});

export const Dilation2DBackpropFilter = defineOp({
  name: 'Dilation2DBackpropFilter',
  inputs: gradientInputs,
  outputs: { filter_backprop: 'T' },
  ...dilating,
  infer: ([, filter]) => [{ shape: filter.shape }],
  expand: (b, inputs, attrs) =>
    b.reshapeLike(b.transpose(b.sum(toHighestTaps(b, inputs, attrs).shares, [0, 3, 4]), [1, 0]), inputs[1]),
});
