import { invalid } from '../../graph/errors.js';
import { checkOptions } from '../../graph/options.js';
import type { Tensor } from '../../tracing/tensor.js';
import { gather } from '../arrays/index.js';
import { add, cast, cos, div, floor, greaterEqual, less, minimum, mul, pow, sub, where } from '../elementwise/index.js';
import { sum } from '../reductions/index.js';
import { tensor } from '../tensor.js';

/** A learning rate for each step. It takes the int32 count of the updates so far, so it runs inside the graph. */
export type Schedule = (step: Tensor) => Tensor;

export interface DecayOptions {
  readonly start: number;
  /** The rate once `steps` have passed. By default 0. */
  readonly end?: number;
  readonly steps: number;
}

function checkNumbers(caller: string, numbers: Readonly<Record<string, number>>): void {
  for (const [name, value] of Object.entries(numbers)) {
    if (Number.isFinite(value) && (name !== 'steps' || value > 0)) continue;
    throw invalid(`${caller}: ${name} must be a ${name === 'steps' ? 'positive ' : ''}number, not ${value}`);
  }
}

function decay(caller: string, options: DecayOptions, remaining: (progress: Tensor) => Tensor): Schedule {
  const { start, end = 0, steps } = checkOptions(caller, options, ['start', 'end', 'steps']);
  checkNumbers(caller, { start, end, steps });
  return (step) => add(mul(remaining(minimum(div(cast(step, 'float32'), steps), 1)), start - end), end);
}

/** A straight line from `start` to `end`. */
export function linearDecay(options: DecayOptions): Schedule {
  return decay('optim.linearDecay', options, (progress) => sub(1, progress));
}

/** Half a cosine from `start` to `end`. */
export function cosineDecay(options: DecayOptions): Schedule {
  return decay('optim.cosineDecay', options, (progress) => mul(add(cos(mul(progress, Math.PI)), 1), 0.5));
}

/** Multiplies `start` by `factor` every `steps`: smoothly, or with `staircase` all at once. */
export function exponentialDecay(options: {
  readonly start: number;
  readonly factor: number;
  readonly steps: number;
  readonly staircase?: boolean;
}): Schedule {
  const caller = 'optim.exponentialDecay';
  const { start, factor, steps, staircase } = checkOptions(caller, options, ['start', 'factor', 'steps', 'staircase']);
  checkNumbers(caller, { start, factor, steps });
  return (step) => {
    const periods = div(cast(step, 'float32'), steps);
    return mul(pow(factor, staircase ? floor(periods) : periods), start);
  };
}

/** `rates[0]` at first, and the next rate from each boundary on. */
export function piecewiseConstant(boundaries: readonly number[], rates: readonly number[]): Schedule {
  if (rates.length !== boundaries.length + 1) {
    throw invalid(`${boundaries.length} boundaries need ${boundaries.length + 1} rates, not ${rates.length}`);
  }
  const [edges, table] = [tensor(boundaries, { dtype: 'int32' }), tensor(rates)];
  return (step) => gather(table, sum(cast(greaterEqual(step, edges), 'int32')));
}

/**
 * Climbs in a straight line for `steps` to where `schedule` starts, and then follows it.
 * @example optim.warmup(100, optim.cosineDecay({ start: 1e-3, steps: 900 }));
 */
export function warmup(steps: number, schedule: Schedule | number): Schedule {
  checkNumbers('optim.warmup', { steps });
  return (step) => {
    const after = typeof schedule === 'number' ? schedule : schedule(sub(step, minimum(step, steps)));
    return where(less(step, steps), mul(div(add(cast(step, 'float32'), 1), steps), after), after);
  };
}
