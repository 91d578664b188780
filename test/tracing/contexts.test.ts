import { compile, createFunction, eagerContext, execute, optimize, spec, tensor, trace } from 'tracegraph';
import { expect, test } from 'vitest';
import { countOps, expectError, ints, sample } from '../support.js';

function doubling(name = 'double') {
  const fn = createFunction(name);
  const a = fn.addParameter('a', spec('float32', [null, 3]));
  return fn.finalize({ twice: fn.execute('AddV2', [a, a])[0] });
}

test('the same call traces or computes', () => {
  const a = tensor([[1, 2, 3]]);
  expect(compile(doubling())({ a }).twice.toArray()).toEqual([[2, 4, 6]]);
  expect(eagerContext().execute('AddV2', [a, a])[0].toArray()).toEqual([[2, 4, 6]]);
  expect(execute('Cumsum', [a, 1], { reverse: true })[0].toArray()).toEqual([[6, 5, 3]]);
});

test('the debug string shows types, and the attributes that are not defaults', () => {
  const fn = createFunction('f');
  const x = fn.addParameter('x', spec('float32', ['n', 3]));
  const [y] = fn.execute('Sum', [x, [1]], { keep_dims: true });
  expect(String(fn.finalize({ y }))).toBe(
    [
      'f(x: float32[n,3]) -> (y: float32[n,1]) {',
      '  const: int32[1] = Const([1])',
      '  sum: float32[n,1] = Sum[keep_dims=true](x, const)',
      '  return y = sum',
      '}',
    ].join('\n'),
  );
});

test('equal graphs print equal text, with large constants as a hash and lines only on request', () => {
  const graphOf = (seed) => trace((x) => x.mul(sample([100], { seed }))).concrete(spec('float32', [])).graph;
  expect(String(graphOf(1))).toBe(String(graphOf(1)));
  expect(String(graphOf(1))).not.toBe(String(graphOf(2)));
  expect(String(graphOf(1))).toMatch(/Const\(#[0-9a-f]{12}\)\n/);
  expect(graphOf(1).toString({ locations: true })).toMatch(/\/\/ .*contexts\.test\.ts:\d+/);
});

test('outputs may repeat or be parameters, and dead nodes stay until the graph is optimised', () => {
  const fn = createFunction('f');
  const [x] = ['x', 'x'].map((name) => fn.addParameter(name, spec('float32', [])));
  fn.execute('Neg', [x]);
  const [y] = fn.execute('Mul', [x, tensor(3)]);
  const graph = fn.finalize([y, y, x]);
  const names = Object.keys(graph.inputs);
  const results = compile(graph)({ [names[0]]: tensor(2), [names[1]]: tensor(0) });
  expect(Object.values(results).map((each) => each.item())).toEqual([6, 6, 2]);
  expect([graph, optimize(graph)].map((each) => countOps(each, 'Neg'))).toEqual([1, 0]);
});

test('a registered function is called like an op', () => {
  const context = eagerContext({});
  context.registerFunction(doubling());
  expect(context.execute('double', [tensor([[1, 2, 3]])])[0].toArray()).toEqual([[2, 4, 6]]);
  expectError(() => context.execute('double', [ints([[1, 2, 3]])]), 'INVALID_ARGUMENT', /takes \(float32\[\?,3\]\)/);
  context.removeFunction('double');
  expectError(() => context.execute('double', []), 'NOT_FOUND', /double/);
});

test('finalize uses up the context even when it fails', () => {
  const fn = createFunction('f');
  expectError(() => fn.finalize({ y: 1 }), 'INVALID_ARGUMENT', /expected a tensor/);
  expectError(() => fn.addParameter('x', spec('float32', [])), 'FAILED_PRECONDITION', /already finalized/);
});

const one = tensor(1);

test.each([
  [() => eagerContext().addParameter('x', spec('float32', [])), 'INVALID_ARGUMENT', /createFunction/],
  [() => eagerContext().finalize([]), 'INVALID_ARGUMENT', /createFunction/],
  [() => execute('Addv2', [one, one]), 'NOT_FOUND', /AddV2/],
  [() => execute('AddV2', [one]), 'INVALID_ARGUMENT', /takes the inputs \(x, y\), but got 1/],
  [() => execute('Exp', [ints(1)]), 'INVALID_ARGUMENT', /float32/],
  [() => execute('Sum', [one, []], { keepdims: true }), 'INVALID_ARGUMENT', /keep_dims/],
  [() => execute('FloorDiv', [ints(1), ints(0)]), 'INVALID_ARGUMENT', /zero/],
  [() => execute('GatherV2', [tensor([1]), ints(4), 0]), 'INVALID_ARGUMENT', /range|bounds/],
  [() => spec('float32', [-2]), 'INVALID_ARGUMENT', /not a size/],
  [() => spec('float32', new Array(255).fill(1)), 'INVALID_ARGUMENT', /254/],
  [() => spec('float32', [2 ** 32, 2 ** 32]), 'INVALID_ARGUMENT', /2\^63/],
  [() => compile(doubling())({}), 'INVALID_ARGUMENT', /"a" is missing/],
  [() => compile(doubling())({ A: one }), 'INVALID_ARGUMENT', /no input named "A"/],
])('bad input %# names its cause', (action, code, message) => {
  expectError(action, code, message);
});
