import type { Builder } from '../../graph/builder.js';
import { coerce } from '../../graph/coerce.js';
import type { Operand } from '../../graph/operand.js';
import { normalizeAxis } from '../../graph/shape.js';

export interface ReduceOptions {
  /** The axis or axes to reduce, which may count from the back. By default, all of them. */
  readonly axis?: number | readonly number[];
  /** Leaves each reduced axis in place with size 1, so that the result broadcasts against the input. */
  readonly keepDims?: boolean;
}

export interface AxisOptions {
  /** The axis to work along, which may count from the back. By default, the last. */
  readonly axis?: number;
}

/** The axes that the caller chose, as a reducing op takes them. */
export function axesOf(b: Builder, x: Operand, { axis }: ReduceOptions): Operand {
  return coerce(b, axis ?? x.shape?.map((_, i) => i) ?? b.range(0, b.op('Rank', [x])), 'int32');
}

/** Has `action`, which works along the last axis, work along another. */
export function alongAxis(
  b: Builder,
  x: Operand,
  axis: number,
  action: (x: Operand) => readonly Operand[],
): readonly Operand[] {
  if (axis === -1) return action(x);
  const [from, last] = [normalizeAxis(axis, x.rank), x.rank - 1];
  return action(b.moveAxis(x, from, last)).map((y) => b.moveAxis(y, last, from));
}
