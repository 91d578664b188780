import type { Builder } from '../../graph/builder.js';
import { coerce } from '../../graph/coerce.js';
import { isInteger } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { formatType } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { extentsOf } from '../../ops/arrays/extents.js';
import { type Argument, operandOf, type ShapeLike, type SizeLike, toInput } from '../../tracing/apply.js';
import { Tensor } from '../../tracing/tensor.js';
import { describeValue } from '../../tracing/tree.js';

/** Indices as an int32 or int64 operand. */
export function indicesOf(b: Builder, indices: Argument): Operand {
  const given = coerce(b, toInput(indices), 'int32');
  if (!isInteger(given.dtype)) {
    throw invalid(`indices and sizes are integers, not ${given.dtype}`, { hint: "convert with cast(x, 'int32')" });
  }
  return given.dtype === 'int32' ? given : b.cast(given, 'int64');
}

export function extentOf(b: Builder, size: SizeLike): Extent {
  const given = indicesOf(b, size);
  if (given.rank > 0) throw invalid(`a size or a position is a scalar, not a ${formatType(given)}`);
  return extentsOf(b, given, [])[0];
}

/** An entry for each axis of `x`, from a list that may stop short of the last ones. */
export function perAxis(b: Builder, x: Operand, name: string, list: ShapeLike, rest: number): Extent[] {
  const given =
    list instanceof Tensor
      ? extentsOf(b, indicesOf(b, list), list.operand.staticShape)
      : checkList(name, list).map((size) => extentOf(b, size));
  if (given.length > x.rank) throw invalid(`${name} has ${given.length} entries, but the tensor is a ${formatType(x)}`);
  return x.dims.map((_, axis) => given[axis] ?? rest);
}

export function checkList<T>(name: string, list: readonly T[]): readonly T[] {
  if (Array.isArray(list)) return list;
  throw invalid(`${name} must be an array, not ${describeValue(list)}`);
}

export function operandsOf(caller: string, tensors: readonly Tensor[]): Operand[] {
  if (checkList(`the first argument of ${caller}`, tensors).length === 0)
    throw invalid(`${caller} needs at least one tensor`);
  return tensors.map(operandOf);
}
