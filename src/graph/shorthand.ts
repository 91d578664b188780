import type { GivenAttrs } from './attrs.js';
import type { Input } from './coerce.js';
import type { DType, Scalar } from './dtype.js';
import { invalid } from './errors.js';
import { Literal } from './literal.js';
import type { Op } from './op.js';
import type { Operand } from './operand.js';
import { isStatic, provablyEqual } from './shape.js';
import { type Extent, Sizes } from './sizes.js';

type Axes = readonly number[];

/** Short names for the ops that rules are written in. Those that would change nothing emit nothing. */
export abstract class Shorthand {
  /** Arithmetic on sizes, which emits ops only for those that are unknown. */
  readonly sizes: Sizes = new Sizes(this);

  /** Issues an op, and returns all of its outputs. */
  abstract execute(op: Op | string, inputs: readonly Input[], attrs?: GivenAttrs): readonly Operand[];

  /** Issues an op, and returns its first output. */
  op(op: Op | string, inputs: readonly Input[], attrs?: GivenAttrs): Operand {
    return this.execute(op, inputs, attrs)[0];
  }

  scalar(value: Scalar, dtype: DType): Operand {
    return Literal.scalar(value, dtype);
  }

  neg(x: Operand): Operand {
    return this.op('Neg', [x]);
  }

  abs(x: Operand): Operand {
    return this.op('Abs', [x]);
  }

  square(x: Operand): Operand {
    return this.op('Square', [x]);
  }

  sqrt(x: Operand): Operand {
    return this.op('Sqrt', [x]);
  }

  exp(x: Operand): Operand {
    return this.op('Exp', [x]);
  }

  log(x: Operand): Operand {
    return this.op('Log', [x]);
  }

  not(x: Operand): Operand {
    return this.op('LogicalNot', [x]);
  }

  zerosLike(x: Operand): Operand {
    return this.op('ZerosLike', [x]);
  }

  onesLike(x: Operand): Operand {
    return this.op('OnesLike', [x]);
  }

  add(x: Input, y: Input): Operand {
    return this.op('AddV2', [x, y]);
  }

  sub(x: Input, y: Input): Operand {
    return this.op('Sub', [x, y]);
  }

  mul(x: Input, y: Input): Operand {
    return this.op('Mul', [x, y]);
  }

  div(x: Input, y: Input): Operand {
    return this.op('RealDiv', [x, y]);
  }

  floorDiv(x: Input, y: Input): Operand {
    return this.op('FloorDiv', [x, y]);
  }

  floorMod(x: Input, y: Input): Operand {
    return this.op('FloorMod', [x, y]);
  }

  maximum(x: Input, y: Input): Operand {
    return this.op('Maximum', [x, y]);
  }

  minimum(x: Input, y: Input): Operand {
    return this.op('Minimum', [x, y]);
  }

  equal(x: Input, y: Input): Operand {
    return this.op('Equal', [x, y]);
  }

  notEqual(x: Input, y: Input): Operand {
    return this.op('NotEqual', [x, y]);
  }

  less(x: Input, y: Input): Operand {
    return this.op('Less', [x, y]);
  }

  lessEqual(x: Input, y: Input): Operand {
    return this.op('LessEqual', [x, y]);
  }

  greater(x: Input, y: Input): Operand {
    return this.op('Greater', [x, y]);
  }

  greaterEqual(x: Input, y: Input): Operand {
    return this.op('GreaterEqual', [x, y]);
  }

  and(x: Input, y: Input): Operand {
    return this.op('LogicalAnd', [x, y]);
  }

  or(x: Input, y: Input): Operand {
    return this.op('LogicalOr', [x, y]);
  }

  select(condition: Operand, onTrue: Input, onFalse: Input): Operand {
    return this.op('SelectV2', [condition, onTrue, onFalse]);
  }

  cast(x: Operand, dtype: DType): Operand {
    return x.dtype === dtype ? x : this.op('Cast', [x], { DstT: dtype });
  }

  /** Reduces with `Sum`, `Max`, `All` or their like, by default over every axis. */
  reduce(op: Op | string, x: Operand, axes?: Axes, keepDims = false): Operand {
    if (axes?.length === 0 || x.shape?.length === 0) return x;
    const all = axes ?? x.shape?.map((_, axis) => axis) ?? this.range(0, this.op('Rank', [x]));
    return this.op(op, [x, all], { keep_dims: keepDims });
  }

  sum(x: Operand, axes?: Axes, keepDims = false): Operand {
    return this.reduce('Sum', x, axes, keepDims);
  }

  /** An int32 vector, constant when every size is known. */
  shapeOf(x: Operand): Operand {
    return isStatic(x.shape) ? Literal.of(x.shape, 'int32') : this.op('Shape', [x]);
  }

  reshape(x: Operand, shape: Input): Operand {
    const isSame = Array.isArray(shape) && provablyEqual(x.shape, shape);
    return isSame ? x : this.op('Reshape', [x, shape]);
  }

  /** `x` in the shape of `like`, which has as many elements. */
  reshapeLike(x: Operand, like: Operand): Operand {
    return provablyEqual(x.shape, like.shape) ? x : this.op('Reshape', [x, this.shapeOf(like)]);
  }

  broadcastTo(x: Operand, shape: Input): Operand {
    const isSame = Array.isArray(shape) && provablyEqual(x.shape, shape);
    return isSame ? x : this.op('BroadcastTo', [x, shape]);
  }

  broadcastLike(x: Operand, like: Operand): Operand {
    return provablyEqual(x.shape, like.shape) ? x : this.op('BroadcastTo', [x, this.shapeOf(like)]);
  }

  transpose(x: Operand, permutation: Axes): Operand {
    return permutation.every((axis, i) => axis === i) ? x : this.op('Transpose', [x, permutation]);
  }

  moveAxis(x: Operand, from: number, to: number): Operand {
    if (from === to) return x;
    const others = x.dims.map((_, axis) => axis).filter((axis) => axis !== from);
    return this.transpose(x, others.toSpliced(to, 0, from));
  }

  expandDims(x: Operand, axis: number): Operand {
    return this.op('ExpandDims', [x, axis]);
  }

  squeeze(x: Operand, axes: Axes): Operand {
    return axes.length === 0 ? x : this.op('Squeeze', [x], { squeeze_dims: axes });
  }

  concat(parts: readonly Input[], axis: number): Operand {
    return parts.length === 1 && !Array.isArray(parts[0])
      ? (parts[0] as Operand)
      : this.op('ConcatV2', [...parts, axis]);
  }

  stack(parts: readonly Input[], axis = 0): Operand {
    return this.op('Pack', parts, { axis });
  }

  /** A size of -1 takes all that is left. */
  slice(x: Operand, begin: Input, size: Input): Operand {
    return this.op('Slice', [x, begin, size]);
  }

  sliceAxis(x: Operand, axis: number, begin: Extent, size: Extent): Operand {
    const along = (value: Extent, elsewhere: number): Extent[] =>
      x.dims.map((_, i) => (i === axis ? value : elsewhere));
    return this.slice(x, along(begin, 0), along(size, -1));
  }

  gather(x: Operand, indices: Input, axis = 0): Operand {
    return this.op('GatherV2', [x, indices, axis]);
  }

  range(start: Extent, limit: Extent, delta: Extent = 1): Operand {
    return this.op('Range', [start, limit, delta]);
  }

  fill(shape: Input, value: Scalar, dtype: DType): Operand {
    return this.op('Fill', [shape, this.scalar(value, dtype)]);
  }

  /** Multiplies matrices, or batches of them that broadcast. */
  matMul(x: Operand, y: Operand, transposeX = false, transposeY = false): Operand {
    return x.shape?.length === 2 && y.shape?.length === 2
      ? this.op('MatMul', [x, y], { transpose_a: transposeX, transpose_b: transposeY })
      : this.op('BatchMatMulV2', [x, y], { adj_x: transposeX, adj_y: transposeY });
  }

  /** `x`, once every element of `holds` is true. Otherwise the run fails with INVALID_ARGUMENT and the message. */
  check(x: Operand, holds: Operand | boolean, message: string): Operand {
    if (holds === false) throw invalid(message);
    if (holds === true || holds.knownInts?.every(Boolean)) return x;
    return this.op('Check', [x, this.reduce('All', holds)], { message });
  }
}
