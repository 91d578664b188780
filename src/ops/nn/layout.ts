import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, type Dim, type Shape, unknownDims } from '../../graph/shape.js';
import type { Padding, Sliding } from './window.js';

/** Something for each axis of a batch of images. */
export interface ImageAxes<T> {
  readonly batch: T;
  readonly channels: T;
  readonly spatial: readonly T[];
}

/** Where a batch of images has its channels: after the batch, as in ONNX, or last, as is usual in TensorFlow. */
export class Layout {
  /** The rank of the batch: two more than the number of spatial axes. */
  readonly rank: number;
  readonly channelsFirst: boolean;

  constructor(rank: number, channelsFirst: boolean) {
    this.rank = rank;
    this.channelsFirst = channelsFirst;
  }

  /** The layout that a `data_format` such as `NHWC` or `NCDHW` names. */
  static named(format: string): Layout {
    return new Layout(format.length, format.startsWith('NC'));
  }

  get channelAxis(): number {
    return this.channelsFirst ? 1 : this.rank - 1;
  }

  split<T>(axes: readonly T[], what = 'the images'): ImageAxes<T> {
    if (axes.length !== this.rank) throw invalid(`${what} must have ${this.rank} axes, not ${axes.length}`);
    const spatial = this.channelsFirst ? axes.slice(2) : axes.slice(1, -1);
    return { batch: axes[0], channels: axes[this.channelAxis], spatial };
  }

  join<T>({ batch, channels, spatial }: ImageAxes<T>): T[] {
    return this.channelsFirst ? [batch, channels, ...spatial] : [batch, ...spatial, channels];
  }

  /** Splits a shape, whose rank may be unknown. */
  dims(shape: Shape, what?: string): ImageAxes<Dim> {
    return this.split(shape ?? unknownDims(this.rank), what);
  }

  toChannelsFirst(b: Builder, x: Operand): Operand {
    return this.channelsFirst ? x : b.transpose(x, channelsFirstOrder(this.rank));
  }

  fromChannelsFirst(b: Builder, x: Operand): Operand {
    return this.channelsFirst ? x : b.transpose(x, channelsLastOrder(this.rank));
  }

  /** The spatial part of an attribute that has a positive number for each axis. */
  spatialPart(values: readonly number[], name: string): readonly number[] {
    const { batch, channels, spatial } = this.split(values, name);
    if (batch !== 1 || channels !== 1) throw invalid(`${name} must be 1 along the batch and the channels`);
    if (spatial.some((value) => value < 1)) throw invalid(`${name} must be positive, not [${spatial}]`);
    return spatial;
  }

  /** Reads TensorFlow's attributes, which cover every axis. */
  sliding({ strides, dilations, padding, explicit_paddings: pads = [] }: WindowAttrs): Sliding {
    if (pads.length !== (padding === 'EXPLICIT' ? 2 * this.rank : 0)) {
      throw invalid(`explicit_paddings must have ${2 * this.rank} sizes if the padding is EXPLICIT, and else none`);
    }
    const { batch, channels, spatial } = this.split(
      strides.map((_, i) => [pads[2 * i] ?? 0, pads[2 * i + 1] ?? 0]),
      'strides',
    );
    if ([...batch, ...channels].some(Boolean) || pads.some((size) => size < 0)) {
      throw invalid('padding must not be negative, and only the spatial axes can have any');
    }
    return {
      strides: this.spatialPart(strides, 'strides'),
      dilations: this.spatialPart(dilations ?? strides.map(() => 1), 'dilations'),
      padding,
      pads: spatial.flat(),
    };
  }

  /** The inverse of `sliding`. */
  attrs({ strides, dilations, padding, pads }: Sliding): WindowAttrs {
    const pairs = strides.map((_, axis) => pads.slice(2 * axis, 2 * axis + 2));
    const everyPad = this.join({ batch: [0, 0], channels: [0, 0], spatial: pairs }).flat();
    return {
      strides: this.join({ batch: 1, channels: 1, spatial: strides }),
      dilations: this.join({ batch: 1, channels: 1, spatial: dilations }),
      padding,
      explicit_paddings: padding === 'EXPLICIT' ? everyPad : undefined,
    };
  }
}

/** The attributes with which TensorFlow's ops say how a window moves. */
export type WindowAttrs = {
  readonly strides: readonly number[];
  readonly dilations?: readonly number[];
  readonly padding: Padding;
  readonly explicit_paddings?: readonly number[];
};

export const channelsFirstOrder = (rank: number): number[] => [0, rank - 1, ...axesBetween(1, rank - 1)];
export const channelsLastOrder = (rank: number): number[] => [0, ...axesBetween(2, rank), 1];

/** The shape that an integer vector of `rank` sizes stands for. */
export function dimsIn(sizes: Operand, rank: number): readonly Dim[] {
  const length = sizes.shape?.[0];
  return sizes.elements ?? unknownDims(typeof length === 'number' ? length : rank);
}

/** Runs `action` on the images of all examples as one batch. */
export function asOneBatch(
  b: Builder,
  examples: readonly Operand[],
  action: (batches: readonly Operand[]) => Operand,
): Operand {
  const [count, batch] = b.sizes.of(examples[0]);
  const result = action(examples.map((x) => b.reshape(x, [b.sizes.mul(count, batch), ...b.sizes.of(x).slice(2)])));
  return b.reshape(result, [count, batch, ...b.sizes.of(result).slice(1)]);
}
