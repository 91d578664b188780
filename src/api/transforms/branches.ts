import type { Builder } from '../../graph/builder.js';
import { coerce } from '../../graph/coerce.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { choose } from '../../ops/control/branch.js';
import { onUserLine, type SizeLike, toInput } from '../../tracing/apply.js';
import { checkType } from '../../tracing/conform.js';
import { record } from '../../tracing/record.js';
import type { Tensor } from '../../tracing/tensor.js';
import { checkFunction } from '../../tracing/trace.js';
import { leavesLike } from '../../tracing/tree.js';
import { Assignments } from './blocks.js';
import { matching, operandsOf, treeOf } from './differentiable.js';

/**
 * A branch on a bool scalar. Both functions are traced, and must give trees of the same types; only one is run.
 * @example cond(greater(norm, 1), () => div(x, norm), () => x);
 */
export function cond<R>(pred: Tensor | boolean, onTrue: () => R, onFalse: () => NoInfer<R>): R {
  return onUserLine((b) => {
    const selector = coerce(b, toInput(pred), 'bool');
    checkType(
      selector,
      { dtype: 'bool', shape: [] },
      'the condition',
      'reduce it with all() or any(), or choose element by element with where()',
    );
    return branch(b, selector, [onTrue, onFalse], ['onTrue', 'onFalse']);
  });
}

/**
 * A branch on an int32 scalar. An index that is out of range takes the last function.
 * @example switchCase(kind, [() => relu(x), () => tanh(x), () => x]);
 */
export function switchCase<R>(index: SizeLike, branches: readonly (() => R)[]): R {
  if (!Array.isArray(branches) || branches.length === 0)
    throw invalid('switchCase takes an array of one or more functions');
  return onUserLine((b) => {
    const selector = coerce(b, toInput(index), 'int32');
    checkType(selector, { dtype: 'int32', shape: [] }, 'the index');
    return branch(
      b,
      selector,
      branches,
      branches.map((_, i) => `branches[${i}]`),
    );
  });
}

function branch<R>(b: Builder, selector: Operand, functions: readonly (() => R)[], names: readonly string[]): R {
  const noArguments = operandsOf([], 'arguments').structure;
  const traces = functions.map((f, i) => {
    checkFunction(names[i], f);
    return record(names[i], f, noArguments, [], { isBlock: true });
  });
  const [{ result: structure, graph }] = traces;
  const first = { structure, operands: graph.results.map(({ value }) => value) };
  const assignments = new Assignments(traces);
  const before = assignments.before();
  const blocks = traces.map((trace, i) => (inner: Builder) => {
    const { result, values } = assignments.through(inner, trace, [], before);
    const root = `the result of ${names[i]}`;
    // A static leaf cannot follow the selector, so it must be the same in every branch.
    leavesLike(structure, result, root);
    return [...values, ...matching(first, result, root)];
  });
  return treeOf(structure, assignments.after(choose(b, selector, blocks))) as R;
}
