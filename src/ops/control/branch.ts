import { type Attrs, attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import type { DType } from '../../graph/dtype.js';
import { invalid } from '../../graph/errors.js';
import type { Graph } from '../../graph/graph.js';
import { defineOp, type Inferred } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { joinShapes } from '../../graph/shape.js';
import { checkArguments, closeBlocks, resultDTypes, resultShapes } from './blocks.js';

// Every branch takes all of `input`. Their rules for transforms are in `transforms/branches.ts`.

export const If = defineOp({
  name: 'If',
  inputs: { cond: { type: 'bool', rank: 0 }, input: 'Tin' },
  outputs: { output: 'Tout' },
  attrs: { Tin: attr.types(), Tout: attr.types(), then_branch: attr.func(), else_branch: attr.func() },
  infer: ([, ...args], attrs, b) => inferBranches(b, branchesOf(attrs), args, attrs.Tout),
});

/** An index that is out of range takes the last branch. */
export const Case = defineOp({
  name: 'Case',
  inputs: { branch_index: { type: 'int32', rank: 0 }, input: 'Tin' },
  outputs: { output: 'Tout' },
  attrs: { Tin: attr.types(), Tout: attr.types(), branches: attr.funcs() },
  infer: ([, ...args], attrs, b) => inferBranches(b, branchesOf(attrs), args, attrs.Tout),
});

function inferBranches(
  b: Builder,
  branches: readonly Graph[],
  args: readonly Operand[],
  dtypes: readonly DType[],
): Inferred[] {
  if (branches.length === 0) throw invalid('it needs at least one branch');
  const shapes = branches.map((branch) => {
    checkArguments(branch, args);
    if (String(resultDTypes(branch)) !== String(dtypes)) {
      throw invalid(`the branch ${JSON.stringify(branch.name)} gives (${resultDTypes(branch)}), not (${dtypes})`);
    }
    return resultShapes(b, branch, args);
  });
  return dtypes.map((_, i) => ({ shape: shapes.map((each) => each[i]).reduce(joinShapes) }));
}

/** The branches of an `If`, with `then` first, or of a `Case`. */
export function branchesOf(attrs: Attrs): readonly Graph[] {
  return (attrs.branches ?? [attrs.then_branch, attrs.else_branch]) as readonly Graph[];
}

/** Whether a selector, or each element of a tensor of them, takes the branch at `position` among `count`. */
export function takesBranch(b: Builder, selector: Operand, position: number, count: number): Operand {
  if (selector.dtype === 'bool') return position === 0 ? selector : b.not(selector);
  if (position < count - 1) return b.equal(selector, position);
  return b.or(b.less(selector, 0), b.greaterEqual(selector, position));
}

/** The position of the branch that is taken, if the selector is constant. */
export function takenBranch(selector: Operand, count: number): number | undefined {
  const value = selector.knownInts?.[0];
  if (value === undefined) return undefined;
  if (selector.dtype === 'bool') return value ? 0 : 1;
  return value >= 0 && value < count ? value : count - 1;
}

/**
 * Issues an `If` for a bool selector, or a `Case` for an int32 one.
 * @example const [y] = choose(b, isSmall, [(b) => [b.square(x)], () => [x]]);
 */
export function choose(
  b: Builder,
  selector: Operand,
  branches: readonly ((b: Builder) => readonly Operand[])[],
): readonly Operand[] {
  const isIf = selector.dtype === 'bool';
  const name = (i: number): string => (isIf ? ['then', 'else'][i] : `branch_${i}`);
  const { graphs, captures } = closeBlocks(
    b,
    branches.map((issue, i) => ({ name: name(i), types: [], issue })),
  );
  const attrs = isIf ? { then_branch: graphs[0], else_branch: graphs[1] } : { branches: graphs };
  return b.execute(isIf ? If : Case, [selector, ...captures], { ...attrs, Tout: resultDTypes(graphs[0]) });
}
