import { cond, floorDiv, scan, tensor, whileLoop } from 'tracegraph';
import { test } from 'vitest';
import { ints } from '../support.js';
import { expectOptimised } from './support.js';

/** Runs `step` on a state `count` times. */
const repeat = (count, state, step) =>
  whileLoop(
    ([i]) => i.less(count),
    ([i, s]) => [i.add(1), step(s)],
    [ints(0), state],
  )[1];

test.each([
  [
    'a constant branch',
    (x) =>
      cond(
        tensor(1).less(2),
        () => x.neg(),
        () => x.abs(),
      ),
    'Neg',
  ],
  [
    'an unused result of a branch',
    (x, n) =>
      cond(
        n.less(1),
        () => [x.neg(), x.exp()],
        () => [x, x],
      )[0],
    'Less If[Neg][]',
  ],
  [
    'a constant in a branch',
    (x, n) =>
      cond(
        n.less(1),
        () => x.mul(tensor(1)),
        () => x.abs(),
      ),
    'Less If[][Abs]',
  ],
  ['a loop of no iterations', (x) => scan((y) => [y.neg(), null], x, null, { length: 0 })[0], ''],
  ['an invariant', (x, n) => repeat(n, x, (y) => y.mul(x.exp().neg())), 'Exp Neg Loop[AddV2 Mul]'],
  [
    'an invariant of two loops',
    (x, n) => repeat(n, x, (y) => repeat(n, y, (z) => z.mul(x.exp()))),
    'Exp Loop[AddV2 Loop[AddV2 Mul]]',
  ],
  [
    'not an invariant that can fail',
    (_, n) => repeat(n, n, (y) => y.add(floorDiv(6, n))),
    'Loop[AddV2 FloorDiv AddV2]',
  ],
  ['dead state', (x, n) => repeat(n, [x, x], ([y, z]) => [y.neg(), z.mul(y)])[0], 'Loop[AddV2 Neg]'],
  [
    'state that feeds live state',
    (x, n) => repeat(n, [x, x], ([y, z]) => [y.neg(), z.mul(y)])[1],
    'Loop[AddV2 Neg Mul]',
  ],
  ['state that never changes', (x, n) => repeat(n, [x, x], ([y, z]) => [y, z.mul(y.exp())]), 'Exp Loop[AddV2 Mul]'],
  ['unused rows', (x) => scan((y, [a, b]) => [y.add(b), a.exp()], x, [x.abs(), x])[0], 'Loop[AddV2]'],
])('%s', (_, f, ops) => {
  for (const n of [0, 3]) expectOptimised(f, [tensor([0.5, -2]), ints(n)], ops);
});
