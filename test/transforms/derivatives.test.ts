import fc from 'fast-check';
import {
  add,
  cast,
  customGrad,
  execute,
  exp,
  forwardAccumulator,
  grad,
  hessian,
  jacobian,
  jvp,
  matmul,
  mul,
  sin,
  spec,
  stopGradient,
  sum,
  tanh,
  tape,
  tensor,
  trace,
  valueAndGrad,
  vjp,
  vmap,
} from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { expectClose, expectError, ints, sample } from '../support.js';

const cube = (x) => mul(mul(x, x), x);
const forward = (f) => (x) => jvp(f, x, tensor(1))[1];

describe.each([
  ['eagerly', (f) => f],
  ['traced', trace],
])('%s', (_, wrap) => {
  test.each([
    ['grad', grad(cube), 12],
    ['jvp', forward(cube), 12],
    ['grad of grad', grad(grad(cube)), 12],
    ['jvp of grad', forward(grad(cube)), 12],
    ['grad of jvp', grad(forward(cube)), 12],
    ['jvp of jvp of jvp', forward(forward(forward(cube))), 6],
    ['grad of a traced function', grad(trace(cube)), 12],
    ['an unused input', grad(() => tensor(1)), 0],
    ['stopGradient', grad((x) => mul(x, stopGradient(x))), 2],
    ['a rounding cast', grad((x) => mul(x, cast(cast(x, 'int32'), 'float32'))), 2],
    // The inner derivative must not take the outer variable for its own.
    ['nested grads', grad((x) => mul(x, grad((y) => add(x, y))(x))), 1],
    ['nested jvps', forward((x) => mul(x, forward((y) => add(x, y))(x))), 1],
  ])('%s at 2', (_, f, expected) => {
    expect(wrap(f)(tensor(2)).item()).toBe(expected);
  });

  test('trees, several arguments and an auxiliary result', () => {
    const loss = ({ w }, x) => [sum(mul(w, x)), { seen: x }];
    const both = wrap(valueAndGrad(loss, { argnums: [0, 1], hasAux: true }));
    const [[value, { seen }], [{ w }, x]] = both({ w: tensor(2) }, tensor([3, 4]));
    expect([value, seen, w, x].map((each) => each.toArray())).toEqual([14, [3, 4], 7, [2, 2]]);
  });

  test('jacobian and hessian', () => {
    const [a, x] = [sample([2, 3]), sample([3, 1])];
    expectClose(wrap(jacobian((v) => matmul(a, v)))(x), a.reshape([2, 1, 3, 1]));
    expectClose(wrap(hessian((v) => sum(cube(v))))(tensor([1, 2])), [
      [6, 0],
      [0, 12],
    ]);
  });

  test('a custom gradient is used by every transform', () => {
    const steep = customGrad((x) => [mul(x, 2), (dy) => [mul(dy, cube(x))]]);
    const all = (x) => [
      steep(x),
      grad(steep)(x),
      forward(steep)(x),
      grad(grad(steep))(x),
      grad((y) => sum(vmap(steep)(y.reshape([1]))))(x),
      vmap(grad(steep))(x.reshape([1])),
    ];
    expect(wrap(all)(tensor(2)).map((each) => each.item())).toEqual([4, 8, 8, 12, 8, 8]);
  });

  test('a tape gives intermediates their gradients, and unconnected sources none', () => {
    const f = (x, other) => {
      const t = tape({ persistent: true });
      t.watch([x, other]);
      const y = t.record(() => mul(x, x));
      const z = t.record(() => mul(y, y));
      return [...t.gradient(z, [x, y, other]), t.gradient(y, y, tensor(5))];
    };
    expect(wrap(f)(tensor(2), tensor(1)).map((each) => each?.item())).toEqual([32, 8, undefined, 5]);
  });

  test('an accumulator adds the tangents of a tensor that is watched twice', () => {
    const f = (x, other) => {
      const accumulator = forwardAccumulator();
      accumulator.watch(x, tensor(1));
      accumulator.watch(x, tensor(2));
      return accumulator.jvp(accumulator.record(() => [cube(x), exp(other)]));
    };
    expect(wrap(f)(tensor(2), tensor(1)).map((each) => each?.item())).toEqual([36, undefined]);
  });
});

test('a tape sees a tensor that a cached trace captured', () => {
  const w = tensor(3);
  const scaled = trace((x) => mul(x, w));
  scaled(tensor(1));
  const t = tape();
  t.watch(w);
  expect(
    t
      .gradient(
        t.record(() => scaled(tensor(7))),
        w,
      )
      .item(),
  ).toBe(7);
});

test('gradients undo broadcasting whether or not the sizes are known, and forward mode agrees', () => {
  const f = ([x, y]) => sum(sin(mul(tanh(x), y)));
  const open = trace(grad(f), { signature: [[spec('float32', [null, null]), spec('float32', [null, null])]] });
  const axis = fc.tuple(fc.nat(3), fc.boolean(), fc.boolean());
  fc.assert(
    fc.property(fc.tuple(axis, axis), (axes) => {
      const shapes = [1, 2].map((which) => axes.map((each) => (each[which] ? 1 : each[0])));
      const [primals, tangents] = [1, 2].map((seed) => shapes.map((shape) => sample(shape, { seed })));
      const gradients = vjp(f, primals)[1](tensor(1));
      for (const [i, gradient] of open(primals).entries()) expectClose(gradient, gradients[i]);
      expectClose(jvp(f, primals, tangents)[1], add(...gradients.map((g, i) => sum(mul(g, tangents[i])))));
    }),
    { seed: 1, numRuns: 30 },
  );
});

function usedUp() {
  const [t, x] = [tape(), tensor(1)];
  t.gradient(x, x);
  t.gradient(x, x);
}

const x = tensor([1, 2]);
const wrongShape = customGrad((v) => [sum(v), (dy) => [dy]]);

test.each([
  [() => grad(cube)(x), 'INVALID_ARGUMENT', /scalar, but the function gave float32\[2\]/],
  [() => grad(cube)(ints(1)), 'INVALID_ARGUMENT', /arguments\[0\] is int32\[\]/],
  [() => grad(({ w }) => w)({ w: 1 }), 'INVALID_ARGUMENT', /arguments\[0\]\.w is the plain number 1/],
  [() => grad((v) => [sum(v), v])(x), 'INVALID_ARGUMENT', /hasAux/],
  [() => grad(cube, { argnums: 1 })(x), 'INVALID_ARGUMENT', /argnums/],
  [() => jvp(cube, { x }, { x: tensor(1) }), 'INVALID_ARGUMENT', /tangent\.x is float32\[\], but must be float32\[2\]/],
  [() => grad(wrongShape)(x), 'INVALID_ARGUMENT', /is float32\[\], but must be float32\[2\]/],
  [() => grad((v) => sum(execute('Unique', [v])[0]))(x), 'INVALID_ARGUMENT', /Unique.* has no gradient/],
  [usedUp, 'FAILED_PRECONDITION', /persistent/],
])('bad input %# names its cause and its line', (action, code, message) => {
  expect(expectError(action, code, message).message).toMatch(/derivatives\.test\.ts:\d+/);
});
