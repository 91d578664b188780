import {
  add,
  cond,
  floorDiv,
  grad,
  greater,
  less,
  mul,
  scan,
  spec,
  tape,
  tensor,
  trace,
  variable,
  vmap,
  whileLoop,
} from 'tracegraph';
import { expect, test } from 'vitest';
import { expectError, ints } from '../support.js';

test('a traced function sees the current value, and its own writes', () => {
  const total = variable(tensor(1));
  const double = trace((x) => {
    total.assign(add(total, x));
    return mul(total, 2);
  });
  const before = total.read();
  expect([double(tensor(2)).item(), total.assign(10).item(), double(tensor(1)).item()]).toEqual([6, 10, 22]);
  expect([total.item(), before.item(), double.traceCount]).toEqual([11, 1, 1]);
});

test('a call that fails leaves every variable as it was', () => {
  const [calls, quotient] = [variable(ints(0)), variable(ints(8))];
  const step = trace((divisor) => {
    calls.assign(add(calls, 1));
    quotient.assign(floorDiv(quotient, divisor));
  });
  step(ints(2));
  expectError(() => step(ints(0)), 'INVALID_ARGUMENT', /zero/);
  expect([calls.item(), quotient.item()]).toEqual([1, 4]);
});

test.each([
  ['eagerly', (f) => f],
  ['traced', trace],
])('branches and loops assign, %s', (_, wrap) => {
  const total = variable(tensor(0));
  const addUp = wrap((xs) => {
    const step = (carry, x) => {
      cond(
        greater(x, 0),
        () => void total.assign(add(total, x)),
        () => {},
      );
      return [carry, null];
    };
    scan(step, null, xs);
    whileLoop(
      () => less(total, 20),
      () => total.assign(mul(total, 2)) && null,
      null,
    );
  });
  addUp(tensor([1, -5, 2]));
  expect(total.item()).toBe(24);
});

test('variables that are read become constants of the graph, and those that are written inputs and outputs', () => {
  const [rate, weight] = [variable(tensor(2), { name: 'rate' }), variable(tensor(1), { name: 'weight' })];
  const step = trace((x) => weight.assign(mul(x, rate)).read()).concrete(spec('float32', []));
  rate.assign(5);
  expect([Object.keys(step.graph.inputs), Object.keys(step.graph.outputs)]).toEqual([
    ['input', 'weight'],
    ['output', 'weight'],
  ]);
  expect(String(step.graph)).toContain('rate: float32[] = Const(5)');
});

test('a variable has a gradient, as an argument and on a tape', () => {
  const w = variable(tensor(3));
  const squared = trace(() => mul(w, w));
  const t = tape();
  t.watch(w);
  expect([grad((x) => mul(x, x))(w).item(), t.gradient(t.record(squared), w).item()]).toEqual([6, 6]);
});

test.each([
  [(v) => v.assign(tensor([1, 2])), 'INVALID_ARGUMENT', /"v" is float32\[2\], but must be float32\[\]/],
  [(v) => v.assign(ints(1)), 'INVALID_ARGUMENT', /int32/],
  [(v) => vmap((x) => void v.assign(x))(tensor([1, 2])), 'INVALID_ARGUMENT', /differs from one example/],
  [() => trace((x) => variable(x))(tensor(1)), 'FAILED_PRECONDITION', /outside the traced function/],
])('misuse %# is an error', (action, code, message) => {
  expectError(() => action(variable(tensor(0), { name: 'v' })), code, message);
});
