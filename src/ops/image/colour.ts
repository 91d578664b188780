import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { FLOATS } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import { defineOp, type Inferred } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { mayEqual } from '../../graph/shape.js';
import { clamp } from './images.js';

const NOT_THREE = 'the last axis must hold 3 channels';

function channelsOf(b: Builder, images: Operand): readonly Operand[] {
  const checked = b.check(images, b.sizes.equal(b.sizes.at(images, -1), 3), NOT_THREE);
  return b.execute('Split', [-1, checked], { num_split: 3 });
}

/** `x / y` where `y` is positive and 0 elsewhere, with no NaN in its gradient. */
function ratio(b: Builder, x: Operand, y: Operand): Operand {
  const isDefined = b.greater(y, 0);
  return b.select(isDefined, b.div(x, b.select(isDefined, y, 1)), 0);
}

/** A colour as its hue in turns, its highest channel, and how far below that its lowest is. */
interface Colour {
  readonly hue: Operand;
  readonly value: Operand;
  readonly chroma: Operand;
}

function colourOf(b: Builder, images: Operand): Colour {
  const [red, green, blue] = channelsOf(b, images);
  const value = b.maximum(b.maximum(red, green), blue);
  const chroma = b.sub(value, b.minimum(b.minimum(red, green), blue));
  const sixths = (ahead: Operand, behind: Operand, start: number): Operand =>
    b.add(ratio(b, b.sub(ahead, behind), chroma), start);
  const beyondRed = b.select(b.equal(green, value), sixths(blue, red, 2), sixths(red, green, 4));
  const hue = b.div(b.select(b.equal(red, value), sixths(green, blue, 0), beyondRed), 6);
  return { hue: b.select(b.less(hue, 0), b.add(hue, 1), hue), value, chroma };
}

function toRgb(b: Builder, { hue, value, chroma }: Colour): Operand {
  const distances = b.abs(b.sub(b.mul(hue, 6), [3, 2, 4]));
  const shortfalls = clamp(b, b.add(b.mul(distances, [-1, 1, 1]), [2, -1, -1]), 0, 1);
  return b.sub(value, b.mul(chroma, shortfalls));
}

function inferColours([images]: readonly Operand[]): Inferred[] {
  if (images.rank === 0 || !mayEqual(images.dims[images.rank - 1], 3)) throw invalid(NOT_THREE);
  return [{ shape: images.dims.with(-1, 3) }];
}

const colouring = { outputs: { output: 'T' }, attrs: { T: attr.type(FLOATS, 'float32') }, infer: inferColours };
const AMOUNT = { type: 'float32', rank: 0 };

export const RGBToHSV = defineOp({
  name: 'RGBToHSV',
  inputs: { images: 'T' },
  ...colouring,
  expand(b, [images]) {
    const { hue, value, chroma } = colourOf(b, images);
    return b.concat([hue, ratio(b, chroma, value), value], -1);
  },
});

export const HSVToRGB = defineOp({
  name: 'HSVToRGB',
  inputs: { images: 'T' },
  ...colouring,
  expand(b, [images]) {
    const [hue, saturation, value] = channelsOf(b, images);
    return toRgb(b, { hue, value, chroma: b.mul(saturation, value) });
  },
});

export const AdjustHue = defineOp({
  name: 'AdjustHue',
  inputs: { images: 'T', delta: AMOUNT },
  ...colouring,
  expand(b, [images, delta]) {
    const colour = colourOf(b, images);
    return toRgb(b, { ...colour, hue: b.floorMod(b.add(colour.hue, b.cast(delta, images.dtype)), 1) });
  },
});

export const AdjustSaturation = defineOp({
  name: 'AdjustSaturation',
  inputs: { images: 'T', scale: AMOUNT },
  ...colouring,
  expand(b, [images, scale]) {
    const { hue, value, chroma } = colourOf(b, images);
    const saturation = clamp(b, b.mul(ratio(b, chroma, value), b.cast(scale, images.dtype)), 0, 1);
    return toRgb(b, { hue, value, chroma: b.mul(saturation, value) });
  },
});

export const AdjustContrastv2 = defineOp({
  name: 'AdjustContrastv2',
  inputs: { images: 'T', contrast_factor: AMOUNT },
  ...colouring,
  infer([images]) {
    if (images.rank < 3) throw invalid(`the images must have rank 3 or more, not ${images.rank}`);
    return [{ shape: images.shape }];
  },
  expand(b, [images, factor]) {
    const mean = b.reduce('Mean', images, [-3, -2], true);
    return b.add(b.mul(b.sub(images, mean), b.cast(factor, images.dtype)), mean);
  },
});
