import type { Builder } from '../graph/builder.js';
import type { Graph, Value } from '../graph/graph.js';
import type { Operand } from '../graph/operand.js';
import { replay, upTo } from '../graph/replay.js';
import type { Extent } from '../graph/sizes.js';
import { UNBOUNDED } from '../ops/control/loop.js';

/** A loop that only carries values. Both graphs take `carried`, then `captured`. */
export interface PlainLoop {
  readonly test: Graph;
  readonly body: Graph;
  readonly carried: readonly Operand[];
  readonly captured: readonly Operand[];
}

/** A carried int32 that goes up or down by 1 in each iteration. */
export interface Counter {
  readonly start: Extent;
  readonly step: 1 | -1;
}

export const scalarInt = (x: Operand): number | undefined =>
  x.dtype === 'int32' && x.shape?.length === 0 ? x.knownInts?.[0] : undefined;

/** The counters, by their parameters in the test and in the body. */
export function findCounters({ test, body, carried }: PlainLoop): Map<Value, Counter> {
  const counters = new Map<Value, Counter>();
  carried.forEach((initial, position) => {
    const parameter = body.parameters[position];
    const { op = '', inputs: [x, y] = [] } = body.results[position].value.node ?? {};
    const isSum = op === 'AddV2' || op === 'Add';
    const term = x === parameter && (isSum || op === 'Sub') ? y : y === parameter && isSum ? x : undefined;
    const step = term && parameter.shape?.length === 0 ? (scalarInt(term) ?? 0) * (isSum ? 1 : -1) : 0;
    if (step !== 1 && step !== -1) return;
    const counter = { start: scalarInt(initial) ?? initial, step } as const;
    counters.set(parameter, counter).set(test.parameters[position], counter);
  });
  return counters;
}

export const countsIterations = ({ start, step }: Counter): boolean => start === 0 && step === 1;

/** The values that a counter has in this many iterations. */
export function valuesOf(b: Builder, { start, step }: Counter, count: Extent): Operand {
  return b.range(start, b.sizes.add(start, b.sizes.mul(count, step)), step);
}

/** The limit that a test's bounds on counters amount to, and its other conditions. */
export function splitTest(
  b: Builder,
  { test, carried, captured }: PlainLoop,
  counters: ReadonlyMap<Value, Counter>,
): { limit: Extent | undefined; conditions: Value[] } {
  const changing = new Set(test.parameters.slice(0, carried.length));
  for (const { definition, inputs, outputs } of test.nodes) {
    // An op that we do not know may have state.
    const changes = definition.opaque || inputs.some((input) => changing.has(input));
    if (changes) for (const output of outputs) changing.add(output);
  }
  const limits = new Set<Extent>();
  const conditions: Value[] = [];
  const terms = new Set([test.results[0].value]);
  for (const term of terms) {
    const { op, inputs: [x, y] = [] } = (term.shape?.length === 0 && term.node) || {};
    const counter = counters.get(x);
    if (op === 'LogicalAnd') {
      terms.add(x).add(y);
    } else if (counter && op === (counter.step > 0 ? 'Less' : 'GreaterEqual') && !changing.has(y)) {
      // The test runs at least once, so nothing that could fail is being moved out of its way.
      const [end] = replay(b, upTo(test, [y]), [...carried, ...captured]);
      limits.add(iterationsTo(b, counter, scalarInt(end) ?? end));
    } else {
      conditions.push(term);
    }
  }
  return { limit: limits.size === 0 ? undefined : [...limits].reduce((x, y) => b.sizes.min(x, y)), conditions };
}

/** How many iterations keep a rising counter below `end`, or a falling one at it or above. It may be negative. */
function iterationsTo(b: Builder, counter: Counter, end: Extent): Extent {
  if (countsIterations(counter)) return end;
  const [low, high, extra] = counter.step > 0 ? [counter.start, end, 0] : [end, counter.start, 1];
  if (typeof low === 'number' && typeof high === 'number') return Math.min(Math.max(high - low + extra, 0), UNBOUNDED);
  // The difference of two int32s may not be one.
  const [from, to] = [low, high].map((bound) => b.sizes.scalarLike(bound, { dtype: 'float64' }));
  return b.cast(b.minimum(b.maximum(b.add(b.sub(to, from), extra), 0), UNBOUNDED), 'int32');
}
