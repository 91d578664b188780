import {
  add,
  concat,
  cond,
  floorDiv,
  grad,
  greater,
  jvp,
  less,
  mul,
  neg,
  notEqual,
  onesLike,
  scan,
  sin,
  spec,
  sqrt,
  stack,
  sum,
  switchCase,
  tensor,
  trace,
  unstack,
  verify,
  vmap,
  whileLoop,
  zeros,
} from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { doubles, expectClose, expectError, ints, sample } from '../support.js';

/** Control flow in the graph, and the same in JavaScript, which only works eagerly. */
const inGraph = { cond, switchCase, whileLoop, scan };
const inJavaScript = {
  cond: (pred, onTrue, onFalse) => (pred.item() ? onTrue() : onFalse()),
  switchCase: (index, branches) => (branches[index.item()] ?? branches.at(-1))(),
  whileLoop(holds, body, initial, { maxIterations = Infinity } = {}) {
    let state = initial;
    for (let i = 0; i < maxIterations && holds(state).item(); i++) state = body(state);
    return state;
  },
  scan(step, initial, xs, { reverse = false } = {}) {
    const order = (rows) => (reverse ? rows.toReversed() : rows);
    let carry = initial;
    const ys = order(unstack(xs)).map((x) => {
      const [next, y] = step(carry, x);
      carry = next;
      return y;
    });
    return [carry, stack(order(ys))];
  },
};

const rows = sample([3], { dtype: 'float64' });
const grow = (flow, x, options) =>
  flow.whileLoop(
    (y) => less(y, 6),
    (y) => add(mul(y, 1.5), mul(x, x)),
    doubles(1),
    options,
  );
// The branch that is not taken would give NaN.
const rootOfSize = (flow, x) =>
  flow.cond(
    greater(x, 0),
    () => sqrt(x),
    () => sqrt(neg(x)),
  );
const recurrence = (flow, x, options) => {
  const [last, ys] = flow.scan((h, row) => [sin(add(mul(h, x), row)), mul(h, row)], x, mul(rows, x), options);
  return add(last, sum(mul(ys, rows)));
};

const programs = {
  cond: rootOfSize,
  switchCase: (flow, x) => flow.switchCase(x.cast('int32'), [() => mul(x, x), () => doubles(4), () => sin(x)]),
  whileLoop: grow,
  maxIterations: (flow, x) => grow(flow, x, { maxIterations: 2 }),
  'no iterations': (flow, x) => mul(grow(flow, x, { maxIterations: 0 }), x),
  scan: recurrence,
  'reversed scan': (flow, x) => recurrence(flow, x, { reverse: true }),
  'loops and branches in a scan': (flow, x) =>
    sum(flow.scan((h, row) => [rootOfSize(flow, add(h, row)), grow(flow, mul(h, x))], x, rows)[1]),
  'a scan in a branch': (flow, x) =>
    flow.cond(
      less(x, 1),
      () => recurrence(flow, x),
      () => x,
    ),
};

const forward = (f) => (x) => jvp(f, x, onesLike(x))[1];
const derivatives = {
  value: (f) => f,
  grad,
  jvp: forward,
  'grad of grad': (f) => grad(grad(f)),
  'jvp of grad': (f) => forward(grad(f)),
};
const points = doubles([0.3, -1.7, 1.2, 2.5]);

describe.each(Object.entries(programs))('%s', (_, program) => {
  test.each(Object.entries(derivatives))('%s agrees with JavaScript, eagerly, traced and batched', (_, derive) => {
    const each = (f) => stack(unstack(points).map((x) => f(x)));
    const expected = each(derive((x) => program(inJavaScript, x)));
    const f = derive((x) => program(inGraph, x));
    const traced = trace(f);
    expectClose(f(doubles(0.3)), unstack(expected)[0], 1e-10);
    expectClose(each(traced), expected, 1e-10);
    expectClose(trace(vmap(f), { signature: [spec('float64', ['n'])] })(points), expected, 1e-10);
    verify(traced.concrete(spec('float64', [])).graph);
  });

  test('the gradient of a batch is the batch of gradients', () => {
    const f = (x) => program(inGraph, x);
    expectClose(trace(grad((xs) => sum(vmap(f)(xs))))(points), trace(vmap(grad(f)))(points), 1e-10);
  });
});

test('a loop and its gradient are never unrolled', () => {
  const f = trace(grad((xs) => scan((h, x) => [sin(mul(h, x)), null], tensor(1), xs)[0]));
  const lines = (length) => String(f.concrete(spec('float32', [length])).graph).split('\n').length;
  expect(lines(1000)).toBe(lines(10));
});

test('a scan of no rows stacks nothing, in the right shape', () => {
  const f = trace((xs) => scan((h, x) => [add(h, x), h], tensor([1, 2]), xs), {
    signature: [spec('float32', [null, 2])],
  });
  const [carry, ys] = f(zeros([0, 2]));
  expect([carry.toArray(), ys.shape]).toEqual([
    [1, 2],
    [0, 2],
  ]);
});

test('a scan needs no rows when it has a length, which may be traced', () => {
  const powers = trace((length) => scan((p) => [mul(p, 2), p], tensor(1), null, { length })[1]);
  expect(powers(ints(4)).toArray()).toEqual([1, 2, 4, 8]);
});

const doubleUp = (x, options) =>
  whileLoop(
    (y) => less(sum(y), 4),
    (y) => concat([y, y]),
    x,
    options,
  );
const loose = { signature: spec('float32', [null]) };

test('a signature lets the state change shape', () => {
  const [y, dy] = jvp((x) => doubleUp(x, loose), tensor([1]), tensor([3]));
  expect([y.toArray(), dy.toArray()]).toEqual([
    [1, 1, 1, 1],
    [3, 3, 3, 3],
  ]);
});

test('an op that can fail never leaves its branch', () => {
  const quotient = (x) =>
    cond(
      notEqual(x, 0),
      () => floorDiv(12, x),
      () => x,
    );
  expect(trace(quotient)(ints(0)).item()).toBe(0);
  expect(trace(vmap(quotient))(ints([3, 0, 4])).toArray()).toEqual([4, 0, 3]);
});

const [one, yes] = [tensor(1), tensor(true)];
const giving = (value) => () => value;

test.each([
  [() => cond(one, giving(one), giving(one)), /condition is float32\[\], but must be bool\[\]/],
  [() => cond(yes, giving({ a: one }), giving({ a: ints(1) })), /onFalse\.a is int32\[\], but must be float32\[\]/],
  [() => cond(yes, giving([one]), giving([one, one])), /onFalse/],
  [() => cond(yes, giving(1), giving(2)), /onFalse/],
  [() => whileLoop(giving(yes), (s) => s, { i: 0 }), /state\.i is the plain number 0/],
  [() => whileLoop(giving(true), (s) => s, one), /bool tensor/],
  [() => doubleUp(tensor([1])), /is float32\[2\], but must be float32\[1\].*signature/s],
  [() => grad((x) => sum(doubleUp(x, loose)))(tensor([1])), /has no gradient/],
  [() => scan((c) => [c, null], one, [tensor([1]), tensor([1, 2])]), /xs\[1\].* as many rows as xs\[0\]/],
  [() => scan((c) => c, one, tensor([1])), /\[carry, y\]/],
  [() => scan((c) => [c, null], one, null), /needs a length/],
])('bad input %# names its cause and its line', (action, message) => {
  expect(expectError(action, 'INVALID_ARGUMENT', message).message).toMatch(/control-flow\.test\.ts:\d+/);
});
