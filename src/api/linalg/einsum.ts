import { explaining, invalid } from '../../graph/errors.js';
import { broadcasts, ELLIPSIS, parseEquation, parseTerm } from '../../ops/linalg/equation.js';
import { build, operandOf } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';

/** The equation with its result spelled out: the ellipsis, then the labels that occur once, in alphabetical order. */
function withResult(equation: string): string {
  if (equation.includes('->')) return equation;
  const labels = equation.split(',').flatMap(parseTerm);
  const single = labels.filter((label) => !broadcasts(label) && labels.indexOf(label) === labels.lastIndexOf(label));
  return `${equation}->${labels.includes(ELLIPSIS) ? ELLIPSIS : ''}${single.sort().join('')}`;
}

/**
 * Sums of products in Einstein's notation. Each letter labels an axis, and those that the result lacks are summed over.
 * Axes under `...` broadcast. Without `->`, the result has the labels that occur once, in alphabetical order. Three or
 * more operands are multiplied from left to right.
 * @example
 * einsum('bqd,bkd->bqk', queries, keys);
 * einsum('ii', tensor([[1, 2], [3, 4]])); // 5
 */
export function einsum(equation: string, ...tensors: readonly Tensor[]): Tensor {
  if (typeof equation !== 'string') throw invalid("einsum takes its equation first, such as 'ij,jk->ik'");
  const operands = tensors.map(operandOf);
  const [terms, result] = explaining('einsum', () => {
    const explicit = withResult(equation.replace(/\s/g, ''));
    const ranks = operands.map((x) => x.rank);
    parseEquation(explicit, ranks);
    const [left, right] = explicit.split('->');
    return [left.split(','), right];
  });
  /** The labels that are still needed once the operands up to the `i`th are multiplied. */
  const after = (i: number): string => {
    if (i === terms.length - 1) return result;
    const later = [...terms.slice(i + 1), result].flatMap(parseTerm);
    const seen = new Set(terms.slice(0, i + 1).flatMap(parseTerm));
    return i === 0 ? terms[0] : [...seen].filter((label) => broadcasts(label) || later.includes(label)).join('');
  };
  return build((b) =>
    operands.length === 1
      ? b.op('Einsum', operands, { equation: `${terms[0]}->${result}` })
      : operands.reduce((x, y, i) => b.op('Einsum', [x, y], { equation: `${after(i - 1)},${terms[i]}->${after(i)}` })),
  );
}
