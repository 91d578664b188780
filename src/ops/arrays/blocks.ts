import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { INDICES } from '../../graph/dtype.js';
import { invalid, unimplemented } from '../../graph/errors.js';
import { defineOp, type Rules } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, elementCount, unknownDims } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { allOf, columnsOf, extentsOf, notNegative, requireShape } from './extents.js';

const index = attr.type(INDICES, 'int32');
const blockShape = { type: 'Tblock_shape', rank: 1, constant: true };

/** The rules of an op that moves blocks between the batch axis and the axes after it. */
function movingBlocks(
  move: (b: Builder, x: Operand, block: readonly number[], margins: Extent[][]) => Operand,
): Rules<unknown> {
  const expand = (b: Builder, [x, { ints: block }, margins]: readonly Operand[]): Operand => {
    if (block.some((size) => size < 1)) throw invalid(`the sizes of a block must be positive, not [${block}]`);
    if (x.rank <= block.length) throw invalid(`blocks of rank ${block.length} need an input of a higher rank`);
    requireShape('the margins', margins, [block.length, 2]);
    return move(b, x, block, columnsOf(extentsOf(b, margins, [block.length, 2])));
  };
  return {
    infer: (inputs, _, b) => [inputs[1].knownInts ? expand(b, inputs) : { shape: unknownDims(inputs[0].rank) }],
    expand,
  };
}

/** `size / parts`. If the size is unknown and does not divide, the reshape that uses the result fails. */
function divide(b: Builder, size: Extent, parts: number): Extent {
  if (typeof size === 'number' && size % parts !== 0) throw invalid(`a size of ${size} is not a multiple of ${parts}`);
  return b.sizes.floorDiv(size, parts);
}

export const SpaceToBatchND = defineOp({
  name: 'SpaceToBatchND',
  inputs: { input: 'T', block_shape: blockShape, paddings: 'Tpaddings' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Tblock_shape: index, Tpaddings: index },
  ...movingBlocks((b, x, block, [before, after]) => {
    const padded = b.op('Pad', [x, x.dims.map((_, axis) => [before[axis - 1] ?? 0, after[axis - 1] ?? 0])]);
    const [batch, ...sizes] = b.sizes.of(padded);
    const counts = block.map((size, i) => divide(b, sizes[i], size));
    const rest = sizes.slice(block.length);
    const split = b.reshape(padded, [batch, ...block.flatMap((size, i) => [counts[i], size]), ...rest]);
    const [outer, inner] = columnsOf(axesBetween(1, 1 + 2 * block.length));
    const moved = b.transpose(split, [...inner, 0, ...outer, ...axesBetween(1 + 2 * block.length, split.rank)]);
    return b.reshape(moved, [b.sizes.mul(batch, elementCount(block)), ...counts, ...rest]);
  }),
});

export const BatchToSpaceND = defineOp({
  name: 'BatchToSpaceND',
  inputs: { input: 'T', block_shape: blockShape, crops: 'Tcrops' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Tblock_shape: index, Tcrops: index },
  ...movingBlocks((b, x, block, [before, after]) => {
    const [blocks, ...sizes] = b.sizes.of(x);
    const batch = divide(b, blocks, elementCount(block));
    const split = b.reshape(x, [...block, batch, ...sizes]);
    const pairs = block.flatMap((_, i) => [block.length + 1 + i, i]);
    const moved = b.transpose(split, [block.length, ...pairs, ...axesBetween(1 + 2 * block.length, split.rank)]);
    const whole = [batch, ...sizes.map((size, i) => b.sizes.mul(size, block[i] ?? 1))];
    const kept = block.map((_, i) => b.sizes.sub(whole[i + 1], b.sizes.add(before[i], after[i])));
    const fits = allOf(
      b,
      [...after, ...kept].map((size) => notNegative(b, size)),
    );
    const merged = b.check(b.reshape(moved, whole), fits, 'crops must be from 0 to the size of their axis');
    return b.slice(
      merged,
      whole.map((_, axis) => before[axis - 1] ?? 0),
      whole.map((_, axis) => kept[axis - 1] ?? -1),
    );
  }),
});

function checkBlockSize(size: number): number {
  if (size < 2) throw invalid(`block_size must be at least 2, not ${size}`);
  return size;
}

export const SpaceToBatch = defineOp({
  name: 'SpaceToBatch',
  inputs: { input: { type: 'T', rank: 4 }, paddings: 'Tpaddings' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), Tpaddings: index, block_size: attr.int() },
  expand: (b, [x, paddings], { block_size }) =>
    b.op(SpaceToBatchND, [x, [checkBlockSize(block_size), block_size], paddings]),
});

export const BatchToSpace = defineOp({
  name: 'BatchToSpace',
  inputs: { input: { type: 'T', rank: 4 }, crops: 'Tidx' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), block_size: attr.int(), Tidx: index },
  expand: (b, [x, crops], { block_size }) => b.op(BatchToSpaceND, [x, [checkBlockSize(block_size), block_size], crops]),
});

const depthSignature = {
  inputs: { input: 'T' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(), block_size: attr.int(), data_format: attr.oneOf(['NHWC', 'NCHW', 'NCHW_VECT_C'], 'NHWC') },
};

/** The sizes of a batch of images in the order NHWC, whichever they are in. */
function imageSizes(b: Builder, x: Operand, format: string): readonly Extent[] {
  if (format === 'NCHW_VECT_C') throw unimplemented('the layout NCHW_VECT_C is for quantised tensors alone');
  requireShape('input', x, unknownDims(4));
  const sizes = b.sizes.of(x.shape ? x : b.op('EnsureShape', [x], { shape: unknownDims(4) }));
  return format === 'NHWC' ? sizes : [sizes[0], sizes[2], sizes[3], sizes[1]];
}

export const SpaceToDepth = defineOp({
  name: 'SpaceToDepth',
  ...depthSignature,
  expand(b, [x], { block_size, data_format }) {
    const side = checkBlockSize(block_size);
    const [batch, height, width, channels] = imageSizes(b, x, data_format);
    const [rows, columns] = [divide(b, height, side), divide(b, width, side)];
    const depth = b.sizes.mul(channels, side * side);
    if (data_format === 'NHWC') {
      const split = b.reshape(x, [batch, rows, side, columns, side, channels]);
      return b.reshape(b.transpose(split, [0, 1, 3, 2, 4, 5]), [batch, rows, columns, depth]);
    }
    const split = b.reshape(x, [batch, channels, rows, side, columns, side]);
    return b.reshape(b.transpose(split, [0, 3, 5, 1, 2, 4]), [batch, depth, rows, columns]);
  },
});

export const DepthToSpace = defineOp({
  name: 'DepthToSpace',
  ...depthSignature,
  expand(b, [x], { block_size, data_format }) {
    const side = checkBlockSize(block_size);
    const [batch, rows, columns, depth] = imageSizes(b, x, data_format);
    const [height, width] = [b.sizes.mul(rows, side), b.sizes.mul(columns, side)];
    const channels = divide(b, depth, side * side);
    if (data_format === 'NHWC') {
      const split = b.reshape(x, [batch, rows, columns, side, side, channels]);
      return b.reshape(b.transpose(split, [0, 1, 3, 2, 4, 5]), [batch, height, width, channels]);
    }
    const split = b.reshape(x, [batch, side, side, channels, rows, columns]);
    return b.reshape(b.transpose(split, [0, 3, 4, 1, 5, 2]), [batch, channels, height, width]);
  },
});
