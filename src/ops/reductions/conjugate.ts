import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';

/** The complex conjugate, which a real tensor is of itself. */
export function conjugate(b: Builder, x: Operand): Operand {
  return x.dtype === 'complex64' ? b.op('Conj', [x]) : x;
}
