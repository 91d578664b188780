import type { Builder } from '../graph/builder.js';
import { invalid } from '../graph/errors.js';
import type { Application } from '../graph/op.js';
import { type Operand, TypedOperand } from '../graph/operand.js';
import { replay } from '../graph/replay.js';
import { compatibleShapes, formatType, type TensorType } from '../graph/shape.js';
import { resultShapes } from '../ops/control/blocks.js';
import { isCounted, Loop, type LoopAttrs, type LoopPlan, loop, loopInputs } from '../ops/control/loop.js';
import { materialise } from './branches.js';
import { conductsDerivatives, flowBackward, flowForward, pick, settle, spread } from './flow.js';
import { pushForwardThrough } from './forward.js';
import { type Derivatives, pullBackThrough } from './reverse.js';

/** The test of a loop, for another that carries the same values first. */
function sameTest(attrs: LoopAttrs, captured: readonly Operand[]): LoopPlan['test'] {
  if (isCounted(attrs)) return undefined;
  return (b, state) => replay(b, attrs.test, [...state.slice(0, attrs.carried), ...captured])[0];
}

/** What holds of the carried values in every iteration. Eager outputs would tell only of the last. */
function stateTypes(b: Builder, { inputs, attrs }: Application): readonly TensorType[] {
  return b.infer(Loop, inputs, attrs).slice(0, attrs.carried as number);
}

/** Which carried values come to depend on the marked inputs. */
function dependentState(attrs: LoopAttrs, inputMarks: readonly boolean[]): readonly boolean[] {
  const { carried, scanned, captured } = loopInputs(inputMarks, attrs);
  return settle(carried, (state) => flowForward(attrs.body, [...state, ...scanned, ...captured], conductsDerivatives));
}

/** One loop that carries each tangent beside its value. It keeps no history, so the state may change shape. */
export function pushForwardLoop(b: Builder, application: Application, tangents: Derivatives): Derivatives {
  const attrs = application.attrs as LoopAttrs;
  const { limit, carried, scanned, captured } = loopInputs(application.inputs, attrs);
  const given = loopInputs(tangents, attrs);
  const stateMarks = dependentState(attrs, tangents.map(Boolean));
  const rowMarks = given.scanned.map(Boolean);
  const reached = flowForward(
    attrs.body,
    [...stateMarks, ...rowMarks, ...given.captured.map(Boolean)],
    conductsDerivatives,
  );
  const marks = [...stateMarks, ...reached.slice(carried.length)];
  if (!marks.includes(true)) return [];
  const types = stateTypes(b, application);
  const outputs = loop(b, {
    limit,
    carried: [...carried, ...materialise(b, given.carried, carried, stateMarks)],
    types: [...types, ...pick(types, stateMarks)],
    scanned: [...scanned, ...materialise(b, given.scanned, scanned, rowMarks)],
    reverse: attrs.reverse,
    test: sameTest(attrs, captured),
    body(inner, state, rows) {
      const primals = [...state.slice(0, carried.length), ...rows.slice(0, scanned.length), ...captured];
      const seeds = [
        ...spread(state.slice(carried.length), stateMarks),
        ...spread(rows.slice(scanned.length), rowMarks),
        ...given.captured,
      ];
      const pushed = pushForwardThrough(inner, (args) => replay(inner, attrs.body, args), primals, seeds);
      return [
        ...pushed.results.slice(0, carried.length),
        ...materialise(inner, pushed.tangents, pushed.results, marks),
      ];
    },
  });
  return spread(outputs.slice(carried.length), marks);
}

/**
 * Runs the loop again to stack the state that each iteration starts from, then runs a loop backwards over that
 * history. Each of its iterations computes the body afresh, because an inner loop's residuals would be ragged.
 */
export function pullBackLoop(
  b: Builder,
  application: Application,
  cotangents: Derivatives,
  wanted: readonly boolean[],
): Derivatives {
  const attrs = application.attrs as LoopAttrs;
  const { carried, scanned, captured } = loopInputs(application.inputs, attrs);
  const stackedMarks = cotangents.slice(carried.length).map(Boolean);
  const reach = (state: readonly boolean[]): boolean[] =>
    flowBackward(attrs.body, [...state, ...stackedMarks], conductsDerivatives);
  const needed = settle(cotangents.slice(0, carried.length).map(Boolean), reach);
  const stateMarks = dependentState(attrs, wanted).map((isDependent, i) => isDependent && needed[i]);
  const marks = reach(needed).map((isReached, i) => stateMarks[i] ?? (isReached && wanted[i + 1]));
  if (!marks.includes(true)) return [];
  const { scanned: rowMarks, captured: capturedMarks } = loopInputs([false, ...marks], attrs);

  const { count, history } = recordHistory(b, application);
  const seeds = materialise(b, cotangents, application.outputs.slice(0, carried.length), stateMarks);
  const totals = pick(captured, capturedMarks).map((x) => b.zerosLike(x));
  const outputs = loop(b, {
    limit: count,
    carried: [...seeds, ...totals],
    scanned: [...history, ...scanned, ...cotangents.slice(carried.length).filter((each) => each !== undefined)],
    reverse: !attrs.reverse,
    body(inner, state, rows) {
      const split = carried.length + scanned.length;
      const primals = [...rows.slice(0, split), ...captured];
      const incoming = [...spread(state, stateMarks), ...spread(rows.slice(split), stackedMarks)];
      const gradients = pullBackThrough(inner, (args) => replay(inner, attrs.body, args), primals, incoming, marks);
      const terms = pick(gradients.slice(split), capturedMarks);
      return [
        ...materialise(inner, gradients, primals, stateMarks),
        ...state.slice(seeds.length).map((total, i) => (terms[i] ? inner.add(total, terms[i]) : total)),
        ...materialise(inner, gradients.slice(carried.length), primals.slice(carried.length), rowMarks),
      ];
    },
  });
  const gradients = [
    undefined,
    ...spread(outputs, stateMarks),
    ...spread(outputs.slice(seeds.length + totals.length), rowMarks),
    ...spread(outputs.slice(seeds.length), capturedMarks),
  ];
  return gradients.map((gradient, i) => (wanted[i] ? gradient : undefined));
}

/** The number of iterations, and each carried value as it was before each of them. */
function recordHistory(b: Builder, application: Application): { count: Operand; history: readonly Operand[] } {
  const attrs = application.attrs as LoopAttrs;
  const { limit, carried, scanned, captured } = loopInputs(application.inputs, attrs);
  checkShapesAreKept(b, attrs, application.inputs);
  const zero = b.scalar(0, 'int32');
  const results = loop(b, {
    limit,
    carried: [...carried, zero],
    types: [...stateTypes(b, application), zero],
    scanned,
    reverse: attrs.reverse,
    test: sameTest(attrs, captured),
    body(inner, state, rows) {
      const before = state.slice(0, -1);
      const after = replay(inner, attrs.body, [...before, ...rows, ...captured]).slice(0, carried.length);
      return [...after, inner.add(state[carried.length], 1), ...before];
    },
  });
  return { count: isCounted(attrs) ? limit : results[carried.length], history: results.slice(carried.length + 1) };
}

/** Catches a change of shape that the first iteration shows. Any other is caught when the history is stacked. */
function checkShapesAreKept(b: Builder, attrs: LoopAttrs, inputs: readonly Operand[]): void {
  const { carried, scanned, captured } = loopInputs(inputs, attrs);
  const rows = scanned.map(({ dtype, shape }) => new TypedOperand({ dtype, shape: shape?.slice(1) ?? null }));
  const shapes = resultShapes(b.inference, attrs.body, [
    ...carried.map(({ dtype, shape }) => new TypedOperand({ dtype, shape })),
    ...rows,
    ...captured,
  ]);
  const changed = carried.findIndex(({ shape }, i) => !compatibleShapes(shape, shapes[i]));
  if (changed < 0) return;
  const [before, after] = [carried[changed], { dtype: carried[changed].dtype, shape: shapes[changed] }].map(formatType);
  throw invalid(`a loop whose state changes from ${before} to ${after} has no gradient`, {
    at: b.location,
    hint: 'carry a tensor of the final size and fill it with updateSlice(), or use jvp()',
  });
}
