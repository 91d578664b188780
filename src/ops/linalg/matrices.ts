import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween, type Dim, type Shape } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { diagonalNumbers, matrixSizes } from '../arrays/bands.js';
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

/** Each vector as a matrix of one row, which scales the columns of another. */
export const asRow = (b: Builder, x: Operand): Operand => b.expandDims(x, -2);

/** Each vector as a matrix of one column, which scales the rows of another. */
export const asColumn = (b: Builder, x: Operand): Operand => b.expandDims(x, -1);

/** Each scalar as a matrix of one element. */
export const asMatrix = (b: Builder, x: Operand): Operand => asColumn(b, asColumn(b, x));

export const diagonalOf = (b: Builder, x: Operand): Operand => b.op('MatrixDiagPart', [x]);

export const lowerTriangle = (b: Builder, x: Operand): Operand => b.op('MatrixBandPart', [x, -1, 0]);

export const upperTriangle = (b: Builder, x: Operand): Operand => b.op('MatrixBandPart', [x, 0, -1]);

/** The symmetric matrices that have the lower triangles of `x`. */
export function mirrorLower(b: Builder, x: Operand): Operand {
  const [rows, columns] = matrixSizes(b, x);
  return b.select(b.greater(diagonalNumbers(b, rows, columns), 0), transposeMatrices(b, x), x);
}

/** The lower triangles, with their diagonals halved. */
export function lowerHalf(b: Builder, x: Operand): Operand {
  return b.op('MatrixSetDiag', [lowerTriangle(b, x), b.mul(diagonalOf(b, x), 0.5)]);
}

export const plusTranspose = (b: Builder, x: Operand): Operand => b.add(x, transposeMatrices(b, x));

/** An identity matrix for each matrix of `like`. */
export function identities(b: Builder, like: Operand, rows: Extent, columns: Extent = rows): Operand {
  const identity = b.cast(b.equal(diagonalNumbers(b, rows, columns), 0), like.dtype);
  return b.broadcastTo(identity, [...b.sizes.of(like).slice(0, -2), rows, columns]);
}

/** Reorders the rows (axis -2) or the columns (axis -1) of each matrix by its own vector of `order`. */
export function reorder(b: Builder, x: Operand, order: Operand, axis: number): Operand {
  return b.op('GatherV2', [x, order, x.rank + axis], { batch_dims: order.rank - 1 });
}
