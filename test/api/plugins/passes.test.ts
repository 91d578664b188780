import * as tg from 'tracegraph';
import { add, exp, Graph, log, optimize, rewrite, spec, TracegraphError, tensor, trace } from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { countOps, expectClose, expectError } from '../../support.js';
import { collectWarnings, install } from './support.js';

const graphOf = (f) => trace(f).concrete(spec('float32', ['n'])).graph;
const x = tensor([1, 2]);

/** It changes results, which no real pass may, so that a test can tell whether it ran. */
const negToAbs = {
  name: 'neg-to-abs',
  run: (graph) => rewrite(graph, ({ op, inputs: [x] }) => (op === 'Neg' ? tg.abs(x) : undefined)),
};

describe('rewrite', () => {
  const dropLogOfExp = ({ op, inputs: [x] }, { producer }) =>
    op === 'Log' && producer(x)?.op === 'Exp' ? producer(x).inputs[0] : undefined;

  test('sees producers, reaches into branches, and drops what is left unused', () => {
    const graph = graphOf((x) =>
      tg.cond(
        tg.greater(x.sum(), 0),
        () => log(exp(x)),
        () => log(x),
      ),
    );
    const { ops } = tg.summarize(rewrite(graph, dropLogOfExp));
    expect([ops.Exp, ops.Log]).toEqual([undefined, 1]);
  });

  test('sees constants, inferred values and shapes', () => {
    const seen = [];
    const graph = graphOf((x) => add(x, tg.cast(tg.execute('Rank', [x])[0], 'float32')).mul(3));
    rewrite(graph, ({ op, inputs }, { constant }) => {
      if (['Cast', 'Mul'].includes(op)) seen.push(inputs.map((each) => constant(each)?.item() ?? String(each)));
    });
    expect(seen).toEqual([[1], ['traced float32[n]', 3]]);
  });
});

describe("a plugin's pass", () => {
  test('runs after the built-in ones, unless the user leaves it out', () => {
    install({ passes: [negToAbs] });
    const passes = [];
    optimize(graphOf(tg.neg), { onPass: ({ pass }) => passes.push(pass) });
    expect(passes.at(-1)).toBe('neg-to-abs');
    for (const options of [{ optimize: false }, { passes: ['prune'] }])
      expectClose(trace(tg.neg, options)(x), [-1, -2]);
  });

  test('takes effect when it is installed, and leaves none once it is removed', () => {
    const [traced, model] = [trace(tg.neg), tg.compile(graphOf(tg.neg))];
    const firsts = () => [traced(x), model({ input: x }).output].map((y) => y.toArray()[0]);
    expect(firsts()).toEqual([-1, -1]);
    const remove = install({ passes: [negToAbs] });
    expect(firsts()).toEqual([1, 1]);
    remove();
    expect(firsts()).toEqual([-1, -1]);
  });

  test.for([
    ['cpu', 1],
    ['gpu', -1],
  ] as const)('for %s runs only there', ([device, expected]) => {
    install({ passes: [{ ...negToAbs, device }] });
    expect(trace(tg.neg)(tensor(1)).item()).toBe(expected);
  });

  test('can turn a built-in pass off, even if the user asks for it', () => {
    install({ passes: [{ ...negToAbs, disables: ['common-subexpressions'] }] });
    const graph = graphOf((x) => add(exp(x), exp(x)));
    for (const passes of [undefined, ['common-subexpressions']])
      expect(countOps(optimize(graph, { passes }), 'Exp')).toBe(2);
    expectError(
      () => install({ name: 'b', passes: [{ ...negToAbs, disables: ['prun'] }] }),
      'NOT_FOUND',
      /mean "prune"/,
    );
  });

  test('says that nothing changed by throwing ABORTED', () => {
    const warnings = collectWarnings();
    const run = () => {
      throw new TracegraphError('ABORTED', 'nothing to do');
    };
    install({ passes: [{ name: 'idle', run }] }, { strict: true });
    expect([trace(tg.neg)(x).toArray(), warnings]).toEqual([[-1, -2], []]);
  });
});

describe.for([
  ['throws', (graph) => graph.missing(), /TypeError/],
  ['empties its graph and throws', (graph) => graph.nodes.splice(0).missing(), /TypeError/],
  ['returns nothing', () => {}, /returned undefined, not a graph/],
  ['breaks the order', (g) => new Graph(g.name, g.parameters, g.nodes.toReversed(), g.results), /before/],
  ['renames an output', () => graphOf((x) => ({ other: x })), /changed the outputs from \(output: /],
  ['changes a shape', (graph) => rewrite(graph, ({ inputs: [x] }) => x.sum()), /returned float32\[\], not/],
] as const)('a pass that %s', ([, run, message]) => {
  const graph = graphOf((x) => exp(x).neg());
  const NAMED = /the pass "broken" of plugin "mine" failed/;

  test('is named in a warning, and the graph stays as it was', () => {
    const [warnings, expected] = [collectWarnings(), String(optimize(graph))];
    install({ passes: [{ name: 'broken', run }] });
    expect(String(optimize(graph))).toBe(expected);
    expect(warnings).toEqual([expect.stringMatching(NAMED)]);
    expect(warnings[0]).toMatch(message);
  });

  test('is an error if the plugin is strict', () => {
    install({ passes: [{ name: 'broken', run }] }, { strict: true });
    expect(() => optimize(graph)).toThrow(NAMED);
  });
});
