import fc from 'fast-check';
import { maximum, minimum, scan, spec, tensor, trace, where } from 'tracegraph';
import { test } from 'vitest';
import { expectClose } from '../support.js';

const SPECIAL = [0, -0, 1, -1, 2, 0.5, -3.25, Infinity, -Infinity, Number.NaN];

// Each is exact, so that a difference cannot be blamed on rounding. Dividing by a result shows the sign of its zeros.
const steps = [
  (x, y) => x.add(y),
  (x, y) => x.sub(y),
  (x, y) => x.mul(y),
  (x, y) => x.div(y),
  (x, _, c) => x.add(c),
  (x, _, c) => x.sub(c),
  (x, _, c) => x.mul(c),
  (x, _, c) => x.div(c),
  (x, y) => maximum(x.abs(), y.abs()),
  (x, y) => minimum(x.abs(), y.abs()),
  (x, y, c) => where(x.less(c), x.abs(), y),
  (x) => x.neg(),
  (x) => x.square(),
  (x) => x.abs().sqrt(),
  (x) => x.abs().relu(),
  (x) => x.cast('float64').cast('float32'),
  (x, y) => x.transpose().sub(y.transpose()).transpose(),
  (x, y) =>
    x
      .reshape([-1])
      .mul(y.reshape([-1]))
      .reshape(x.shape),
  (x, y) => x.add(y.slice([0, 0], [1, -1])),
  (x, y, c) => scan((z) => [z.mul(c).sub(y.neg()), null], x, null, { length: 2 })[0],
];

const special = fc.constantFrom(...SPECIAL);
const program = fc.array(fc.tuple(fc.nat(steps.length - 1), fc.nat(2), fc.nat(20), special), {
  minLength: 3,
  maxLength: 14,
});
const matrix = fc.array(special, { minLength: 35, maxLength: 35 });

test('a random graph gives the same results eagerly, unoptimised and optimised', () => {
  fc.assert(
    fc.property(program, matrix, matrix, (instructions, ...data) => {
      const f = (...inputs) => {
        const values = [...inputs];
        for (const [step, first, second, constant] of instructions) {
          values.unshift(steps[step](values[first % values.length], values[second % values.length], constant));
        }
        return values.slice(0, 2);
      };
      const args = data.map((values) => tensor(values, { shape: [5, 7] }));
      const open = spec('float32', ['n', 7]);
      const expected = f(...args);
      for (const options of [{ optimize: false }, {}, { signature: [open, open] }]) {
        for (const [i, result] of trace(f, options)(...args).entries()) expectClose(result, expected[i], 0);
      }
    }),
    { seed: 1, numRuns: 150 },
  );
});
