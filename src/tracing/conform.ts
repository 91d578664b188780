import type { Builder } from '../graph/builder.js';
import { invalid } from '../graph/errors.js';
import type { Operand } from '../graph/operand.js';
import { compatibleShapes, formatType, isKnown, type TensorType } from '../graph/shape.js';

/** Throws unless `actual` may have the expected type. */
export function checkType(actual: TensorType, expected: TensorType, subject: string, hint?: string): void {
  const isSameDType = actual.dtype === expected.dtype;
  if (isSameDType && compatibleShapes(actual.shape, expected.shape)) return;
  throw invalid(`${subject} is ${formatType(actual)}, but must be ${formatType(expected)}`, {
    hint: isSameDType ? hint : `convert it with cast(x, '${expected.dtype}')`,
  });
}

/** `x` with the sizes that `type` knows. What cannot be checked now is checked when the graph runs. */
export function conform(b: Builder, x: Operand, type: TensorType, subject: string, hint?: string): Operand {
  checkType(x, type, subject, hint);
  const { shape } = type;
  if (!shape || (x.shape && shape.every((dim, axis) => !isKnown(dim) || x.dims[axis] === dim))) return x;
  const actual = b.execute('Unpack', [b.shapeOf(x)], { num: shape.length });
  const sizes = shape.map((dim, axis) => (isKnown(dim) ? dim : actual[axis]));
  return b.reshape(b.check(x, b.equal(b.shapeOf(x), sizes), `${subject} must be ${formatType(type)}`), sizes);
}
