import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import type { Extent } from '../../graph/sizes.js';
import { extentsOf } from './extents.js';

/** The length of each piece of a `SplitV`, where a -1 among `sizes` takes what the others leave. */
export function splitLengths(b: Builder, x: Operand, sizes: Operand, axis: number, count: number): readonly Extent[] {
  const given = extentsOf(b, sizes, [count]);
  const mayBeOpen = (size: Extent): boolean =>
    typeof size === 'number' ? size === -1 : typeof size.elements?.[0] !== 'string';
  if (!given.some(mayBeOpen)) return given;
  const total = given.reduce((sum, size) => b.sizes.add(sum, size), 0);
  const rest = b.sizes.sub(b.sizes.at(x, axis), b.sizes.add(total, 1));
  return given.map((size) => {
    if (!mayBeOpen(size)) return size;
    return typeof size === 'number' ? rest : b.select(b.equal(size, -1), rest, size);
  });
}
