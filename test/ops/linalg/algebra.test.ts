import fc from 'fast-check';
import {
  add,
  cast,
  diag,
  execute,
  eye,
  grad,
  jvp,
  linalg,
  matmul,
  mul,
  spec,
  square,
  stack,
  sub,
  sum,
  tensor,
  trace,
  tril,
  triu,
  unstack,
  vmap,
  zeros,
} from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { doubles, expectClose, expectError, sample } from '../../support.js';

const random = (shape, seed = 1) => sample(shape, { seed, dtype: 'float64' });
const identity = (n) => eye(n, { dtype: 'float64' });
const timesTranspose = (a, b) => matmul(a, b, { transposeB: true });
const definite = (x) => add(timesTranspose(x, x), identity(x.shape.at(-2)));
const expectOrthonormal = (q) => expectClose(matmul(q, q, { transposeA: true }), identity(q.dim(1)), 1e-12);
const [side, seed] = [fc.integer({ min: 0, max: 6 }), fc.integer({ min: 1, max: 1e4 })];
const holds = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 25 });
const SINGULAR = tensor([
  [1, 2],
  [2, 4],
]);

describe('factors multiply back', () => {
  test('cholesky, from the lower triangle alone', () => {
    holds(side, seed, (n, s) => {
      const a = definite(random([2, n, n], s));
      const l = linalg.cholesky(add(tril(a), triu(mul(a, Number.NaN), { offset: 1 })));
      expectClose(timesTranspose(l, l), a, 1e-12);
      expectClose(tril(l), l, 0);
    });
  });

  test('qr', () => {
    holds(side, side, seed, fc.boolean(), (m, n, s, full) => {
      const a = random([m, n], s);
      const { q, r } = linalg.qr(a, { full });
      expectClose(matmul(q, triu(r)), a, 1e-12);
      expect(q.shape).toEqual([m, full ? m : Math.min(m, n)]);
      expectOrthonormal(q);
    });
  });

  test('eigh', () => {
    holds(side, side, seed, (n, rank, s) => {
      const x = random([n, rank], s);
      const a = sub(timesTranspose(x, x), identity(n));
      const { values, vectors } = linalg.eigh(tril(a));
      expectClose(timesTranspose(mul(vectors, values), vectors), a, 1e-12);
      expect(values.toArray()).toEqual(values.toArray(1).toSorted((p, q) => p - q));
      expectOrthonormal(vectors);
    });
  });

  test('svd and pinv, at any rank', () => {
    holds(side, side, side, seed, (m, n, rank, s) => {
      const a = matmul(random([m, rank], s), random([rank, n], s + 1));
      const { u, s: values, v } = linalg.svd(a);
      expectClose(timesTranspose(mul(u, values), v), a, 1e-12);
      expectClose(linalg.singularValues(a), values, 0);
      expect(values.toArray()).toEqual(values.toArray(1).toSorted((p, q) => q - p));
      const full = linalg.svd(a, { full: true });
      expect([full.u.dim(1), full.v.dim(1)]).toEqual([m, n]);
      for (const basis of [u, v, full.u, full.v]) expectOrthonormal(basis);
      expectClose(matmul(matmul(a, linalg.pinv(a)), a), a, 1e-9);
    });
  });

  test('solve, with batch axes that broadcast', () => {
    holds(side, side, seed, fc.boolean(), fc.boolean(), (n, k, s, lower, transpose) => {
      const [a, x] = [add(random([2, 1, n, n], s), mul(identity(n), 2)), random([3, n, k], s + 1)];
      const expected = add(x, zeros([2, 1, 1, 1], { dtype: 'float64' }));
      const times = (matrix) => matmul(matrix, x, { transposeA: transpose });
      expectClose(linalg.solve(a, times(a), { transpose }), expected, 1e-9);
      expectClose(linalg.solveTriangular(a, times((lower ? tril : triu)(a)), { lower, transpose }), expected, 1e-9);
    });
  });
});

// biome-ignore format: a row for each case
test.each([
  ['a solve that must pivot', () => linalg.solve(tensor([[0, 2], [1, 1]]), tensor([2, 3])), [2, 1]],
  ['a determinant with one swap', () => linalg.det(tensor([[0, 2], [3, 1]])), -6],
  ['a singular determinant', () => linalg.det(SINGULAR), 0],
  ['an empty determinant', () => linalg.det(zeros([0, 0])), 1],
  ['a determinant whose partial products overflow', () => linalg.det(diag(tensor([1e30, 1e30, 1e-30, 1e-30]))), 1],
  ['a float16 inverse', () => linalg.inv(cast(diag(tensor([2, 4])), 'float16')), [[0.5, 0], [0, 0.25]]],
  ['slogdet', () => stack(Object.values(linalg.slogdet(diag(tensor([-1e30, 1e30]))))), [-1, 60 * Math.LN10]],
  ['a singular slogdet', () => stack(Object.values(linalg.slogdet(SINGULAR))), [0, -Infinity]],
  ['the order of pivots', () => linalg.lu(tensor([[1, 2, 3], [7, 4, 1], [3, 9, 2]])).permutation, [1, 2, 0]],
  ['the signs of R', () => linalg.qr(tensor([[3, 0], [4, 5]])).r, [[-5, -4], [0, 3]]],
  ['a column that needs no reflection', () => linalg.qr(tensor([[-1, 2], [0, 4]])).r, [[-1, 2], [0, 4]]],
  ['an indefinite cholesky', () => linalg.cholesky(SINGULAR), [[Number.NaN, 0], [Number.NaN, Number.NaN]]],
  ['a singular triangle', () => linalg.solveTriangular(tensor([[1, 0], [2, 0]]), tensor([1, 1])), [1, -Infinity]],
  ['the shortest solution', () => linalg.lstsq(SINGULAR, tensor([5, 10])), [1, 2]],
  ['singular values whose squares overflow', () => linalg.singularValues(doubles([[3e200, 4e200]])), [5e200]],
  ['singular values of NaN', () => linalg.singularValues(mul(SINGULAR, Number.NaN)), [Number.NaN, Number.NaN]],
  ['the gradient of pinv at equal singular values', () => grad((a) => sum(linalg.pinv(a)))(eye(2)), [[-1, -1], [-1, -1]]],
])('%s', (_, compute, expected) => {
  expectClose(compute(), expected);
});

const ridge = (a) => execute('MatrixSolveLs', [a, sum(square(a), { axis: -1, keepDims: true }), doubles(0.5)])[0];

describe.each([
  ['cholesky', [3, 3], (a) => linalg.cholesky(definite(a))],
  ['inv', [3, 3], linalg.inv],
  ['an adjoint inverse', [3, 3], (a) => execute('MatrixInverse', [a], { adjoint: true })[0]],
  ['solve', [3, 3], (a) => linalg.solve(a, square(a), { transpose: true })],
  ['solveTriangular', [3, 3], (a) => linalg.solveTriangular(a, square(a), { lower: false, transpose: true })],
  ['det', [3, 3], linalg.det],
  ['slogdet', [3, 3], (a) => linalg.slogdet(a).logAbs],
  ['lu', [3, 3], (a) => linalg.lu(a).lu],
  ['a tall qr', [4, 2], (a) => matmul(...Object.values(linalg.qr(a)).map(square))],
  ['a wide qr', [2, 4], (a) => matmul(...Object.values(linalg.qr(a)).map(square))],
  ['eigh', [3, 3], (a) => mul(linalg.eigh(a).values, square(linalg.eigh(a).vectors))],
  ['eigenvalues alone', [3, 3], (a) => execute('SelfAdjointEigV2', [a], { compute_v: false })[0]],
  ['a tall svd', [4, 2], (a) => timesTranspose(square(linalg.svd(a).u), square(linalg.svd(a).v))],
  ['singularValues', [2, 4], linalg.singularValues],
  ['pinv', [2, 3], linalg.pinv],
  ['tall ridge regression', [4, 2], ridge],
  ['wide ridge regression', [2, 4], ridge],
])('%s', (_, shape, f) => {
  const [a, direction] = [random(shape, 3), random(shape, 4)];
  const slope = (g) => mul(sub(g(add(a, mul(direction, 1e-6))), g(sub(a, mul(direction, 1e-6)))), 5e5);

  test('has first and second derivatives', () => {
    const gradient = grad((x) => sum(square(f(x))));
    expectClose(jvp(f, a, direction)[1], slope(f));
    expectClose(jvp(gradient, a, direction)[1], slope(gradient));
  });

  test('batches, and traces for unknown sizes', () => {
    const examples = stack([a, direction]);
    const expected = stack(unstack(examples).map((x) => f(x)));
    const batched = vmap((x) => f(x));
    expectClose(trace(batched)(examples), expected, 1e-12);
    expectClose(trace(batched, { signature: [spec('float64', [null, null, null])] })(examples), expected, 1e-12);
  });
});

test.each([
  ['a singular inverse', () => linalg.inv(SINGULAR), /not invertible/],
  ['a singular lu', () => linalg.lu(SINGULAR), /not invertible/],
  ['an oblong determinant', () => linalg.det(zeros([2, 3])), /square/],
  ['a vector', () => linalg.qr(zeros([2])), /rank/],
  ['integers', () => linalg.inv(zeros([2, 2], { dtype: 'int32' })), /int32/],
  ['too few right-hand rows', () => linalg.solve(eye(3), zeros([1, 2])), /row/],
  ['too few rows for a triangle', () => linalg.solveTriangular(eye(3), zeros([1, 2])), /row/],
  ['the gradient of a full qr', () => grad((a) => sum(linalg.qr(a, { full: true }).q))(sample([3, 2])), /not unique/],
  ['the gradient of a full svd', () => grad((a) => sum(linalg.svd(a, { full: true }).u))(sample([3, 2])), /not unique/],
])('%s is refused', (_, compute, message) => {
  expectError(compute, 'INVALID_ARGUMENT', message);
});
