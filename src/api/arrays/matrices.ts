import { checkDType } from '../../graph/dtype.js';
import { checkOptions } from '../../graph/options.js';
import { diagonalNumbers, matrixSizes } from '../../ops/arrays/bands.js';
import { apply, build, operandOf, type SizeLike } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { extentOf } from './arguments.js';
import type { DTypeOptions } from './creation.js';

export interface DiagonalOptions<Offset = number> {
  /** Which diagonal is meant: 0, the default, is the main one, and those above it are positive. */
  readonly offset?: Offset;
}

export interface EyeOptions extends DTypeOptions, DiagonalOptions<SizeLike> {
  /** By default, as many as there are rows. */
  readonly columns?: SizeLike;
}

/** A matrix with ones on a diagonal and zeros elsewhere, by default float32. */
export function eye(rows: SizeLike, options: EyeOptions = {}): Tensor {
  const {
    columns = rows,
    offset = 0,
    dtype = 'float32',
  } = checkOptions('eye', options, ['columns', 'offset', 'dtype']);
  return build((b) => {
    const diagonals = diagonalNumbers(b, extentOf(b, rows), extentOf(b, columns));
    return b.cast(b.equal(diagonals, extentOf(b, offset)), checkDType(dtype));
  });
}

function triangle(caller: string, x: Tensor, keeps: string, options: DiagonalOptions<SizeLike>): Tensor {
  const { offset = 0 } = checkOptions(caller, options, ['offset']);
  return build((b) => {
    const [rows, columns] = matrixSizes(b, operandOf(x));
    return b.select(b.op(keeps, [diagonalNumbers(b, rows, columns), extentOf(b, offset)]), x.operand, 0);
  });
}

/**
 * Zeroes all that is above a diagonal of each matrix in the last two axes.
 * @example tril(ones([length, length], { dtype: 'bool' })); // a causal mask
 */
export function tril(x: Tensor, options: DiagonalOptions<SizeLike> = {}): Tensor {
  return triangle('tril', x, 'LessEqual', options);
}

/** Zeroes all that is below a diagonal of each matrix in the last two axes. */
export function triu(x: Tensor, options: DiagonalOptions<SizeLike> = {}): Tensor {
  return triangle('triu', x, 'GreaterEqual', options);
}

/** For each vector along the last axis, a square matrix that has it on a diagonal. */
export function diag(x: Tensor, options: DiagonalOptions = {}): Tensor {
  return apply('MatrixDiagV3', [x, checkOptions('diag', options, ['offset']).offset ?? 0, -1, -1, 0]);
}

/** A diagonal of each matrix in the last two axes. It undoes `diag`. */
export function diagonal(x: Tensor, options: DiagonalOptions = {}): Tensor {
  return apply('MatrixDiagPartV3', [x, checkOptions('diagonal', options, ['offset']).offset ?? 0, 0]);
}
