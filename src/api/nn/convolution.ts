import type { Builder } from '../../graph/builder.js';
import { coerce } from '../../graph/coerce.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import { formatType } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { Convolver, Role } from '../../ops/nn/convolver.js';
import { Layout } from '../../ops/nn/layout.js';
import { type Sliding, spanOf } from '../../ops/nn/window.js';
import { build, operandOf, type SizeLike, toInput } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { alongRow, type PerAxis, readSliding, type WindowOptions, windowAttrs } from './window.js';

export interface ConvOptions extends WindowOptions {
  /** The distance between the elements that the filter reads. By default 1, as `strides` is. */
  readonly dilations?: PerAxis;
}

export interface ConvTransposeOptions extends ConvOptions {
  /**
   * The spatial sizes of the result, since a stride maps several sizes to one. By default they are `size * stride` with
   * `'same'` padding, and otherwise the smallest that fit.
   */
  readonly outputSize?: readonly SizeLike[];
}

const OPTIONS = ['strides', 'padding', 'dilations'] as const;

function operandsOf(caller: string, axes: number, x: Tensor, filter: Tensor): Operand[] {
  const operands = [x, filter].map(operandOf);
  if (operands.every(({ shape }) => !shape || shape.length === axes + 2)) return operands;
  const window = ['depth', 'height', 'width'].slice(-axes).join(', ');
  throw invalid(
    `${caller} takes an input and a filter of rank ${axes + 2}, not ${operands.map(formatType).join(' and ')}`,
    {
      hint: `the input is [batch, ${window}, channels], and the filter starts with [${window}]`,
    },
  );
}

function inRow(b: Builder, [x, filter]: readonly Operand[], action: (operands: Operand[]) => Operand): Operand {
  return b.squeeze(action([b.expandDims(x, 1), b.expandDims(filter, 0)]), [1]);
}

/** The padding of a volume, which TensorFlow's ops take only as SAME or VALID. */
const volumePaddings = ({ pads }: Sliding): number[][] => [
  [0, 0],
  pads.slice(0, 2),
  pads.slice(2, 4),
  pads.slice(4),
  [0, 0],
];

function convolve(b: Builder, [x, filter]: readonly Operand[], sliding: Sliding): Operand {
  const axes = sliding.strides.length;
  if (axes === 1) return inRow(b, [x, filter], (operands) => convolve(b, operands, alongRow(sliding)));
  if (axes === 2 || sliding.padding !== 'EXPLICIT') return b.op(`Conv${axes}D`, [x, filter], windowAttrs(sliding));
  const padded = b.op('Pad', [x, volumePaddings(sliding)]);
  return b.op('Conv3D', [padded, filter], windowAttrs({ ...sliding, padding: 'VALID' }));
}

function conv(axes: number, x: Tensor, filter: Tensor, options: ConvOptions): Tensor {
  const caller = `conv${axes}d`;
  const sliding = readSliding(caller, checkOptions(caller, options, OPTIONS), axes);
  return build((b) => convolve(b, operandsOf(caller, axes, x, filter), sliding));
}

/** As `conv2d`, for an input `[batch, width, channels]` and a filter `[width, inputs, outputs]`. */
export function conv1d(x: Tensor, filter: Tensor, options: ConvOptions = {}): Tensor {
  return conv(1, x, filter, options);
}

/**
 * Slides a filter `[height, width, inputs, outputs]`, unflipped, over images `[batch, height, width, channels]`.
 * If the channels are a multiple of the filter's inputs, they form that many groups, each with its share of the outputs.
 * @example conv2d(images, filter, { strides: 2, padding: 'same' });
 */
export function conv2d(x: Tensor, filter: Tensor, options: ConvOptions = {}): Tensor {
  return conv(2, x, filter, options);
}

/** As `conv2d`, with a depth before the height in both the input and the filter. */
export function conv3d(x: Tensor, filter: Tensor, options: ConvOptions = {}): Tensor {
  return conv(3, x, filter, options);
}

/**
 * Convolves each channel on its own with a filter `[height, width, channels, multiplier]`. Filter `m` of channel `c`
 * gives output channel `c * multiplier + m`.
 */
export function depthwiseConv2d(x: Tensor, filter: Tensor, options: ConvOptions = {}): Tensor {
  const caller = 'depthwiseConv2d';
  const sliding = readSliding(caller, checkOptions(caller, options, OPTIONS), 2);
  return build((b) => b.op('DepthwiseConv2dNative', operandsOf(caller, 2, x, filter), windowAttrs(sliding)));
}

function defaultSizes(b: Builder, [x, filter]: readonly Operand[], sliding: Sliding): Extent[] {
  const { sizes } = b;
  return sliding.strides.map((stride, axis) => {
    const stretched = sizes.mul(sizes.at(x, axis + 1), stride);
    if (sliding.padding === 'SAME') return stretched;
    const span = spanOf(b, sizes.at(filter, axis), sliding.dilations[axis]);
    return sizes.sub(sizes.add(stretched, span), stride + sliding.pads[2 * axis] + sliding.pads[2 * axis + 1]);
  });
}

function spread(b: Builder, [x, filter]: readonly Operand[], sliding: Sliding, spatial: readonly Extent[]): Operand {
  if (spatial.length === 1)
    return inRow(b, [x, filter], (operands) => spread(b, operands, alongRow(sliding), [1, ...spatial]));
  const sizes = [b.sizes.at(x, 0), ...spatial, b.sizes.at(filter, -2)];
  return new Convolver(new Layout(sizes.length, false), sliding).compute(b, Role.INPUT, [sizes, filter, x]);
}

function convTranspose(axes: number, x: Tensor, filter: Tensor, options: ConvTransposeOptions): Tensor {
  const caller = `convTranspose${axes}d`;
  const { outputSize } = checkOptions(caller, options, [...OPTIONS, 'outputSize']);
  if (outputSize !== undefined && !(Array.isArray(outputSize) && outputSize.length === axes)) {
    throw invalid(`${caller}: outputSize must be a list of ${axes} sizes, without the batch and the channels`);
  }
  const sliding = readSliding(caller, options, axes);
  const operands = operandsOf(caller, axes, x, filter);
  return build((b) => {
    const given = outputSize && b.sizes.unpack(coerce(b, toInput(outputSize), 'int32'));
    return spread(b, operands, sliding, given ?? defaultSizes(b, operands, sliding));
  });
}

/** As `convTranspose2d`, for an input `[batch, width, channels]` and a filter `[width, outputs, channels]`. */
export function convTranspose1d(x: Tensor, filter: Tensor, options: ConvTransposeOptions = {}): Tensor {
  return convTranspose(1, x, filter, options);
}

/**
 * The transpose of `conv2d` with the same filter and options, so the filter is `[height, width, outputs, channels]`.
 * @example convTranspose2d(features, filter, { strides: 2, padding: 'same' }); // twice as high and as wide
 */
export function convTranspose2d(x: Tensor, filter: Tensor, options: ConvTransposeOptions = {}): Tensor {
  return convTranspose(2, x, filter, options);
}

/** As `convTranspose2d`, with a depth before the height in both the input and the filter. */
export function convTranspose3d(x: Tensor, filter: Tensor, options: ConvTransposeOptions = {}): Tensor {
  return convTranspose(3, x, filter, options);
}
