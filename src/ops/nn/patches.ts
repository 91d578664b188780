import type { Builder } from '../../graph/builder.js';
import type { Scalar } from '../../graph/dtype.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import type { Sweep } from './window.js';

// Everything here takes images with their channels first.

/** Slices copy faster than a gather does, but each tap costs a node. */
const MOST_SLICES = 64;

export const stopsOf = (sweeps: readonly Sweep[]): Extent[] => sweeps.map(({ stops }) => stops);
export const tapCount = (b: Builder, sweeps: readonly Sweep[]): Extent =>
  b.sizes.product(sweeps.map(({ taps }) => taps));

/** `x`, once it is sure that the window fits in it. */
export function checkFits(b: Builder, x: Operand, sweeps: readonly Sweep[]): Operand {
  // With SAME padding there is always room, and the amount is all that may be unknown.
  const doubtful = sweeps.filter(({ before, after, span }) => {
    if (typeof before !== 'number' || typeof after !== 'number') return false;
    return typeof span !== 'number' || before + after + 1 < span;
  });
  return doubtful.reduce(
    (checked, { span, padded }) =>
      b.check(checked, b.sizes.lessEqual(span, padded), 'the window does not fit in the image'),
    x,
  );
}

export function padImages(b: Builder, x: Operand, sweeps: readonly Sweep[], fill: Scalar = 0): Operand {
  if (sweeps.every(({ before, after }) => before === 0 && after === 0)) return x;
  const paddings = [[0, 0], [0, 0], ...sweeps.map(({ before, after }) => [before, after])];
  return fill === 0 ? b.op('Pad', [x, paddings]) : b.op('PadV2', [x, paddings, fill]);
}

/** Takes the padding off again. */
export function cropImages(b: Builder, x: Operand, sweeps: readonly Sweep[]): Operand {
  return b.slice(x, [0, 0, ...sweeps.map(({ before }) => before)], [-1, -1, ...sweeps.map(({ size }) => size)]);
}

/** What the window sees at each stop, as `[batch, channels, taps, ...stops]` with the taps in row-major order. */
export function patchesOf(b: Builder, x: Operand, sweeps: readonly Sweep[], fill: Scalar = 0): Operand {
  const [batch, channels] = b.sizes.of(x);
  const taps = tapCount(b, sweeps);
  const padded = padImages(b, checkFits(b, x, sweeps), sweeps, fill);
  if (typeof taps === 'number' && taps <= MOST_SLICES) {
    const slices = offsetsOf(sweeps).map((offsets) => sliceTap(b, padded, sweeps, offsets));
    return b.stack(slices, 2);
  }
  const planes = b.reshape(padded, [batch, channels, planeSize(b, sweeps)]);
  return b.reshape(b.gather(planes, positionsOf(b, sweeps), 2), [batch, channels, taps, ...stopsOf(sweeps)]);
}

/** The transpose of `patchesOf`: adds each element of each patch to the place that it came from. */
export function overlapAdd(b: Builder, patches: Operand, sweeps: readonly Sweep[]): Operand {
  const [batch, channels, taps, ...stops] = b.sizes.of(patches);
  const rows = b.transpose(b.reshape(patches, [batch, channels, taps, b.sizes.product(stops)]), [2, 3, 0, 1]);
  const sums = b.op('UnsortedSegmentSum', [rows, positionsOf(b, sweeps), planeSize(b, sweeps)]);
  const images = b.reshape(b.transpose(sums, [1, 2, 0]), [batch, channels, ...sweeps.map(({ padded }) => padded)]);
  return cropImages(b, images, sweeps);
}

const planeSize = (b: Builder, sweeps: readonly Sweep[]): Extent => b.sizes.product(sweeps.map(({ padded }) => padded));

/** How far each tap of a window of known size is from its corner. */
export function offsetsOf(sweeps: readonly Sweep[]): number[][] {
  return sweeps.reduce<number[][]>(
    (outer, { taps, dilation }) =>
      outer.flatMap((offsets) => axesBetween(0, taps as number).map((tap) => [...offsets, tap * dilation])),
    [[]],
  );
}

/** What one tap reads at every stop. */
export function sliceTap(b: Builder, padded: Operand, sweeps: readonly Sweep[], offsets: readonly number[]): Operand {
  // Ends count from the back, so that they are constant whatever the size. The mask stands for "0 from the back".
  const ends = [0, 0, ...sweeps.map(({ span }, axis) => offsets[axis] + 1 - (span as number))];
  const end_mask = ends.reduce((mask, end, axis) => (end === 0 ? mask + 2 ** axis : mask), 0);
  const strides = [1, 1, ...sweeps.map(({ stride }) => stride)];
  return b.op('StridedSlice', [padded, [0, 0, ...offsets], ends, strides], { end_mask });
}

/** The index in a flattened, padded plane that each tap reads at each stop, as `[taps, stops]`. */
function positionsOf(b: Builder, sweeps: readonly Sweep[]): Operand {
  const grid = (count: 'taps' | 'stops', step: 'dilation' | 'stride'): Operand =>
    sweeps.reduce(
      (outer, sweep) => {
        const along = b.mul(b.range(0, sweep[count]), sweep[step]);
        return b.reshape(b.add(b.mul(b.expandDims(outer, 1), sweep.padded), along), [-1]);
      },
      b.fill([1], 0, 'int32'),
    );
  return b.add(b.expandDims(grid('taps', 'dilation'), 1), grid('stops', 'stride'));
}
