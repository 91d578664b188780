import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, type Dim, type Shape } from '../../graph/shape.js';
import { unbroadcast } from '../unbroadcast.js';

/** The shape of a stack of matrices. */
export interface MatrixShape {
  readonly batch: Shape;
  readonly rows: Dim;
  readonly columns: Dim;
}

export function matrixShape({ shape }: Operand, transposed = false): MatrixShape {
  if (!shape) return { batch: null, rows: null, columns: null };
  if (shape.length < 2) throw invalid(`matrices have a rank of 2 or more, not ${shape.length}`);
  const [rows, columns] = transposed ? shape.slice(-2).reverse() : shape.slice(-2);
  return { batch: shape.slice(0, -2), rows, columns };
}

export function transposeMatrices(b: Builder, x: Operand): Operand {
  return b.transpose(x, [...axesBetween(0, x.rank - 2), x.rank - 1, x.rank - 2]);
}

/** Puts axes of size 1 after the examples' axis of each batched input, so that the examples broadcast as they did. */
export function alignExamples(b: Builder, inputs: readonly Operand[], batched: readonly boolean[]): Operand[] {
  const rank = Math.max(...inputs.map((x, i) => (batched[i] ? x.rank : x.rank + 1)));
  return inputs.map((x, i) => (batched[i] ? axesBetween(x.rank, rank).reduce((y) => b.expandDims(y, 1), x) : x));
}

/** Sums the gradient of a stack of matrices over the batch axes along which `x` was broadcast against `other`. */
export function sumOverBroadcast(b: Builder, dx: Operand, x: Operand, other: Operand): Operand {
  return unbroadcast(b, dx, x, [{ dtype: other.dtype, shape: [...other.dims.slice(0, -2), 1, 1] }]);
}
