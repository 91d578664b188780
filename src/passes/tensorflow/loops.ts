import type { Builder } from '../../graph/builder.js';
import { coerce } from '../../graph/coerce.js';
import type { Facts, Operand } from '../../graph/operand.js';
import { replay } from '../../graph/replay.js';
import { isKnown, isStatic } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { isCounted, type LoopAttrs, loopInputs, UNBOUNDED } from '../../ops/control/loop.js';
import type { TensorFlowBuilder } from './lower.js';
import { EmptyTensorList, TensorListPushBack, TensorListStack, While } from './ops.js';

/** How a `While` gathers the rows of one stacked output. */
interface Stack {
  readonly initial: Operand;
  add(b: Builder, stack: Operand, row: Operand, position: Operand): Operand;
  finish(stack: Operand, count: Operand): Operand;
}

/**
 * A `Loop` as TensorFlow's `While`, which carries everything:
 *
 *     ...a counter if one is needed, ...carried, ...stacks, ...the limit likewise, ...scanned, ...captured
 */
export function lowerLoop(
  b: TensorFlowBuilder,
  inputs: readonly Operand[],
  attrs: LoopAttrs,
  outputs: readonly Facts[],
): readonly Operand[] {
  const { limit, carried, scanned, captured } = loopInputs(inputs, attrs);
  const stacks = outputs.slice(carried.length).map((output) => {
    const room = output.shape?.with(0, output.shape[0] ?? limit.knownInts?.[0] ?? null);
    const isDense = b.options.denseStacks && isStatic(room) && Math.min(...room) > 0 && room[0] < UNBOUNDED;
    return isDense ? denseStack(b, output, room) : listStack(b, output, attrs.reverse, inputs);
  });
  const isBounded = limit.knownInts?.[0] !== UNBOUNDED || isCounted(attrs);
  const counters = isBounded || stacks.length > 0 ? [b.scalar(0, 'int32')] : [];
  const empty = stacks.map(({ initial }) => initial);
  const types = [...counters, ...outputs.slice(0, carried.length), ...empty];
  const constants = [...(isBounded ? [limit] : []), ...scanned.map((xs) => b.wholeStacks.get(xs) ?? xs), ...captured];
  const roles = (state: readonly Operand[], fixed: readonly Operand[]) => ({
    counter: state[0],
    values: state.slice(counters.length, counters.length + carried.length),
    rows: state.slice(counters.length + carried.length),
    bound: fixed[0],
    sources: fixed.slice(Number(isBounded), fixed.length - captured.length),
    others: fixed.slice(fixed.length - captured.length),
  });

  const cond = b.function(attrs.test.name, types, constants, (inner, state, fixed) => {
    const { counter, values, bound, others } = roles(state, fixed);
    const holds = isCounted(attrs) ? [] : replay(inner, attrs.test, [...values, ...others]);
    return [[...(isBounded ? [inner.less(counter, bound)] : []), ...holds].reduce((x, y) => inner.and(x, y))];
  });
  const step = (inner: Builder, state: readonly Operand[], fixed: readonly Operand[]): Operand[] => {
    const { counter, values, rows, bound, sources, others } = roles(state, fixed);
    const position = attrs.reverse ? inner.sub(inner.sub(bound, 1), counter) : counter;
    const next = replay(inner, attrs.body, [...values, ...sources.map((xs) => inner.gather(xs, position)), ...others]);
    return [
      ...counters.map(() => inner.add(counter, 1)),
      ...next.slice(0, carried.length),
      ...stacks.map((stack, i) => stack.add(inner, rows[i], next[carried.length + i], position)),
    ];
  };
  const body = b.function(attrs.body.name, types, constants, step, { returnsConstants: true });

  const output_shapes = [...types, ...constants].map(({ shape }) => shape);
  const ends = b.execute(While, [...counters, ...carried, ...empty, ...constants], { cond, body, output_shapes });
  const { counter, values, rows } = roles(ends, []);
  return [...values, ...stacks.map((stack, i) => stack.finish(rows[i], counter))];
}

/** `room` has a row for every iteration that there can be. */
function denseStack(b: TensorFlowBuilder, { dtype, shape }: Facts, room: readonly number[]): Stack {
  return {
    initial: b.fill(room, 0, dtype),
    add: (inner, stack, row, position) =>
      inner.op('TensorScatterUpdate', [stack, inner.reshape(position, [1, 1]), inner.expandDims(row, 0)]),
    finish(stack, count) {
      if (isStatic(shape)) return stack;
      const rows = b.sliceAxis(stack, 0, 0, count);
      b.wholeStacks.set(rows, stack);
      return rows;
    },
  };
}

function listStack(b: Builder, { dtype, shape }: Facts, reverse: boolean, inputs: readonly Operand[]): Stack {
  const rowDims = shape?.slice(1);
  const stated = rowDims?.map((dim) => (isKnown(dim) ? dim : -1)) ?? -1;
  /** An empty list cannot be stacked unless it is told every size. */
  const sizesIfEmpty = (): Extent[] =>
    (rowDims ?? []).map((dim) => {
      if (isKnown(dim)) return dim;
      const witness = dim === null ? undefined : inputs.find((input) => input.shape?.includes(dim));
      return witness ? b.sizes.at(witness, witness.dims.indexOf(dim)) : 0;
    });
  return {
    initial: b.op(EmptyTensorList, [stated, -1], { element_dtype: dtype }),
    add: (inner, stack, row) => inner.op(TensorListPushBack, [stack, row]),
    finish(stack, count) {
      const isTold = !rowDims || isStatic(rowDims);
      const sizes = isTold ? stated : b.select(b.equal(count, 0), coerce(b, sizesIfEmpty(), 'int32'), stated);
      const rows = b.op('EnsureShape', [b.op(TensorListStack, [stack, sizes], { element_dtype: dtype })], { shape });
      return reverse ? b.op('ReverseV2', [rows, [0]]) : rows;
    },
  };
}
