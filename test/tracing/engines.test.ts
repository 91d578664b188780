import {
  compile,
  createFunction,
  dump,
  engineOf,
  optimize,
  serialize,
  setTracingEngine,
  spec,
  square,
  tensor,
  trace,
} from 'tracegraph';
import { expect, onTestFinished, test } from 'vitest';
import { expectError } from '../support.js';

const x = tensor([2, 3]);

test.for([
  ['graphdef', 'graphdef', /= Square\(input\)/],
  ['mlir', 'mlir-tf', /"tf\.Square"\(%input\)/],
] as const)('%s gives a callable function that serialises to %s', ([engine, format, shown]) => {
  const fn = createFunction('f', { engine });
  const built = fn.finalize({ output: fn.execute('Square', [fn.addParameter('input', spec('float32', [2]))])[0] });
  const traced = trace(square, { engine });
  expect(traced(x).toArray()).toEqual([4, 9]);
  for (const graph of [built, traced.concrete(x).graph, optimize(built)]) {
    expect(engineOf(graph)).toBe(engine);
    expect(compile(graph)({ input: x }).output.toArray()).toEqual([4, 9]);
    expect(serialize(graph)).toEqual(serialize(graph, format));
    expect(dump(graph)).toMatch(shown);
  }
});

test('a switch affects only later traces', () => {
  const traced = trace(square);
  const [before, open] = [traced.concrete(x), createFunction('f')];
  const previous = setTracingEngine('mlir');
  onTestFinished(() => void setTracingEngine(previous));
  const graphs = [before.graph, open.finalize([]), traced.concrete(tensor(1)).graph, createFunction('g').finalize([])];
  expect([previous, ...graphs.map(engineOf)]).toEqual(['graphdef', 'graphdef', 'graphdef', 'mlir', 'mlir']);
});

test('an unknown engine is refused with the known ones', () => {
  const engine = 'xla' as never;
  for (const action of [
    () => setTracingEngine(engine),
    () => trace(square, { engine }),
    () => createFunction('f', { engine }),
  ]) {
    expectError(action, 'INVALID_ARGUMENT', /no tracing engine named "xla".*graphdef, mlir/s);
  }
});
