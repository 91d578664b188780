import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { formatType } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { hasSizes } from '../../ops/arrays/extents.js';
import { rowLengths, valueCount } from '../../ops/arrays/rows.js';
import { build, operandOf } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { indicesOf } from '../arrays/arguments.js';

/** Splits or lengths, as users give them. */
export type Counts = Tensor | readonly number[];

export function countsOf(b: Builder, name: string, counts: Counts): Operand {
  const given = indicesOf(b, counts);
  if (given.rank !== 1) throw invalid(`${name} must be a vector, not a ${formatType(given)}`);
  if (given.dtype === 'int32') return given;
  const narrow = b.cast(given, 'int32');
  return b.check(narrow, b.equal(b.cast(narrow, given.dtype), given), `${name} must be below 2^31`);
}

/** The splits, once it is sure that they rise from 0 to `count`. */
export function checkSplits(b: Builder, splits: Operand, count: Extent): Operand {
  const given = b.check(splits, b.sizes.lessEqual(1, b.sizes.at(splits, 0)), 'the splits must start with 0');
  const rises = b.and(b.equal(b.gather(given, 0), 0), b.reduce('All', b.greaterEqual(rowLengths(b, given), 0)));
  const ordered = b.check(given, rises, 'the splits must start with 0, and no row may have a negative length');
  return b.check(ordered, b.sizes.equal(valueCount(b, given), count), 'the rows must hold all the values, and no more');
}

/** The splits of `rows` rows of one length. */
export function evenSplits(b: Builder, rows: Extent, length: Extent): Operand {
  return b.mul(b.range(0, b.sizes.add(rows, 1)), length);
}

/** The first of several splits, once it is sure that all are equal. `owners` names them in the error. */
export function commonSplits(all: readonly Tensor[], owners: string): Tensor {
  const [first, ...others] = new Set(all.map(operandOf));
  if (others.length === 0) return all[0];
  return build((b) =>
    others.reduce((agreed, splits) => {
      const alike = b.check(
        splits,
        hasSizes(b, splits, b.sizes.of(first)),
        `${owners} differ in their numbers of rows`,
      );
      return b.check(agreed, b.equal(first, alike), `${owners} differ in the lengths of their rows`);
    }, first),
  );
}
