import { isFloat } from '../../../graph/dtype.js';
import type { Operand } from '../../../graph/operand.js';
import type { Lowering } from '../../builder.js';
import { direct, widen } from '../row.js';

export const isNarrowFloat = ({ dtype }: Operand): boolean => dtype === 'float32' || dtype === 'float16';

/** The row for floats. Integers are left to the op's expansion. */
export const forFloats =
  <A>(row: Lowering<A>): Lowering<A> =>
  (onnx, inputs, ...rest) =>
    isFloat(inputs[0].dtype) ? row(onnx, inputs, ...rest) : undefined;

/** The row where ONNX Runtime has kernels for float32 and float16 alone. */
export const forNarrowFloats =
  <A>(row: Lowering<A>): Lowering<A> =>
  (onnx, inputs, ...rest) =>
    isNarrowFloat(inputs[0]) ? row(onnx, inputs, ...rest) : undefined;

/** The row unless it would run as a shader, which for this op loses digits, overflows early or drops NaN. */
export const exceptInShaders =
  <A>(row: Lowering<A>): Lowering<A> =>
  (onnx, ...rest) =>
    onnx.usesShaders ? undefined : row(onnx, ...rest);

/** One node, whose shader would lose most of a float16's digits in its intermediate results. */
export const roundedOnce =
  (opType: string): Lowering<unknown> =>
  (onnx, ...rest) =>
    widen(onnx.usesShaders ? { float16: 'float32' } : {}, direct(opType))(onnx, ...rest);

/** One node, where the C library's float32 function is behind it. */
export const libraryFunction = (opType: string): Lowering<unknown> => exceptInShaders(forNarrowFloats(direct(opType)));

/** The value of a constant that has one element. */
export const constantOf = ({ literal }: Operand): number | undefined =>
  literal?.size === 1 ? literal.toNumbers()[0] : undefined;
