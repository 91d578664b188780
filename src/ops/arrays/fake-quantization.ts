import { type AttrValues, attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import { type Application, defineOp, type Gradients, type OpDefinition } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { axesBetween } from '../../graph/shape.js';

const levels = { num_bits: attr.int(8), narrow_range: attr.bool(false) };
type Levels = AttrValues<typeof levels>;

/** Evenly spaced values from `low` to `high`. */
interface Grid {
  readonly low: Operand;
  readonly high: Operand;
  readonly step: Operand;
  readonly perUnit: Operand;
  /** Bounds that are both 0 have not been learnt yet. */
  readonly isUnset: Operand;
}

function roundUp(b: Builder, x: Operand): Operand {
  return b.op('Floor', [b.add(x, 0.5)]);
}

/** The grid between two bounds, shifted so that 0 lies on it. */
function gridBetween(b: Builder, min: Operand, max: Operand, { num_bits, narrow_range }: Levels): Grid {
  if (num_bits < 2 || num_bits > 16) throw invalid(`num_bits must be from 2 to 16, not ${num_bits}`);
  const [first, last] = [Number(narrow_range), 2 ** num_bits - 1];
  const step = b.div(b.sub(max, min), last - first);
  const zero = roundUp(b, b.minimum(b.maximum(b.sub(first, b.div(min, step)), first), last));
  const [low, high] = [first, last].map((level) => b.mul(b.sub(level, zero), step));
  return {
    low,
    high,
    step,
    perUnit: b.div(last - first, b.sub(max, min)),
    isUnset: b.and(b.equal(min, 0), b.equal(max, 0)),
  };
}

function quantize(b: Builder, [x, min, max]: readonly Operand[], attrs: Levels): Operand {
  const { low, high, step, perUnit, isUnset } = gridBetween(b, min, max, attrs);
  const level = b.mul(b.sub(b.maximum(b.minimum(x, high), low), low), perUnit);
  const zero = roundUp(b, b.mul(b.neg(low), perUnit));
  return b.select(isUnset, 0, b.mul(roundUp(b, b.sub(level, zero)), step));
}

/** The gradient passes straight through the rounding. That of a clamped element goes to its bound. */
function straightThrough(
  b: Builder,
  { inputs: [x, min, max], attrs }: Application<Levels>,
  [dy]: readonly Operand[],
): Gradients {
  const { low, high } = gridBetween(b, min, max, attrs);
  const [isBelow, isAbove] = [b.less(x, low), b.greater(x, high)];
  const total = (isClamped: Operand): Operand => b.sum(b.select(isClamped, dy, 0), axesBetween(0, x.rank - min.rank));
  return [() => b.select(b.or(isBelow, isAbove), 0, dy), () => total(isBelow), () => total(isAbove)];
}

function withBoundsOfRank(rank: number): Omit<OpDefinition<typeof levels>, 'name'> {
  const bound = { type: 'float32', rank };
  return {
    inputs: { inputs: 'float32', min: bound, max: bound },
    outputs: { outputs: 'float32' },
    attrs: levels,
    infer: ([{ shape }]) => [{ shape }],
    expand: quantize,
    vjp: straightThrough,
    batch: (b, { op, inputs, batched, attrs }) => (batched.includes(true, 1) ? undefined : b.op(op, inputs, attrs)),
  };
}

export const FakeQuantWithMinMaxVars = defineOp({ name: 'FakeQuantWithMinMaxVars', ...withBoundsOfRank(0) });

export const FakeQuantWithMinMaxVarsPerChannel = defineOp({
  name: 'FakeQuantWithMinMaxVarsPerChannel',
  ...withBoundsOfRank(1),
});

export const FakeQuantWithMinMaxArgs = defineOp({
  name: 'FakeQuantWithMinMaxArgs',
  inputs: { inputs: 'float32' },
  outputs: { outputs: 'float32' },
  attrs: { min: attr.float(-6), max: attr.float(6), ...levels },
  expand(b, [x], { min, max, ...attrs }) {
    if (!(min < max)) throw invalid(`min must be below max, but they are ${min} and ${max}`);
    return b.op(FakeQuantWithMinMaxVars, [x, min, max], attrs);
  },
});
