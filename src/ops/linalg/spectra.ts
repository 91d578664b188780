import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { defineOp, type Inferred } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { batchStacks, checkSquare, computedIn, shorterSide, squareShape, stackOf, T } from './family.js';
import { eigenpairs, singularTriples } from './jacobi.js';
import { asColumn, asRow, lowerHalf, matrixShape, plusTranspose, transposeMatrices } from './matrices.js';

/** The output for vectors that were not asked for. */
const OMITTED: Inferred = { shape: [0] };

const omitted = (b: Builder, like: Operand): Operand => b.fill([0], 0, like.dtype);

/** Under `vmap`, each example has its own omitted outputs. */
function withOmitted(b: Builder, [values, ...vectors]: readonly Operand[], computed: boolean): readonly Operand[] {
  return [values, ...vectors.map((x) => (computed ? x : b.reshape(x, [b.sizes.at(values, 0), 0])))];
}

/** Divides entry (i, j) by values[j] - values[i]. Between equal values, as on the diagonal, it gives 0. */
function overGaps(b: Builder, x: Operand, values: Operand): Operand {
  return b.op('DivNoNan', [x, b.sub(asRow(b, values), asColumn(b, values))]);
}

/** U X Vᵀ */
const sandwich = (b: Builder, u: Operand, x: Operand, v: Operand): Operand => b.matMul(b.matMul(u, x), v, false, true);

/** Reads the lower triangle. The sign of each vector is arbitrary, and may not be TensorFlow's. */
export const SelfAdjointEigV2 = defineOp({
  name: 'SelfAdjointEigV2',
  inputs: { input: 'T' },
  outputs: { e: 'T', v: 'T' },
  attrs: { compute_v: attr.bool(true), T },
  infer([x], { compute_v }) {
    const { batch, side } = squareShape(x);
    return [stackOf(batch, side), compute_v ? stackOf(batch, side, side) : OMITTED];
  },
  expand(b, [x], { compute_v }) {
    const [values, vectors] = computedIn(b, 'float64', [checkSquare(b, x)], (a) => eigenpairs(b, a));
    return [values, compute_v ? vectors : omitted(b, x)];
  },
  vjp: (b, { inputs, outputs, attrs: { compute_v } }, [de, dv]) => [
    () => {
      const [e, v] = compute_v ? outputs : b.execute('SelfAdjointEigV2', inputs);
      const stretch = b.op('MatrixDiag', [de]);
      const middle = compute_v ? b.add(stretch, overGaps(b, b.matMul(v, dv, true), e)) : stretch;
      return lowerHalf(b, plusTranspose(b, sandwich(b, v, middle, v)));
    },
  ],
  batch: (b, application) => withOmitted(b, batchStacks(b, application), application.attrs.compute_v),
});

/** What turning the left vectors adds to the gradient of U S Vᵀ, less the factor Vᵀ. */
function turning(b: Builder, u: Operand, du: Operand, s: Operand): Operand {
  const inside = b.matMul(u, du, true);
  const skew = overGaps(b, b.sub(inside, transposeMatrices(b, inside)), b.square(s));
  const outside = b.op('DivNoNan', [b.sub(du, b.matMul(u, inside)), asRow(b, s)]);
  return b.add(b.matMul(u, b.mul(skew, asRow(b, s))), outside);
}

/** The sign of each pair of vectors is arbitrary, and may not be TensorFlow's. */
export const Svd = defineOp({
  name: 'Svd',
  inputs: { input: 'T' },
  outputs: { s: 'T', u: 'T', v: 'T' },
  attrs: { compute_uv: attr.bool(true), full_matrices: attr.bool(false), T },
  infer([x], { compute_uv, full_matrices }) {
    const { batch, rows, columns } = matrixShape(x);
    const count = shorterSide(rows, columns);
    const bases = [rows, columns].map((side) => stackOf(batch, side, full_matrices ? side : count));
    return [stackOf(batch, count), ...(compute_uv ? bases : [OMITTED, OMITTED])];
  },
  expand(b, [x], { compute_uv, full_matrices }) {
    const vectors = !compute_uv ? 'none' : full_matrices ? 'full' : 'thin';
    const [s, u = omitted(b, x), v = u] = computedIn(b, 'float64', [x], (a) => singularTriples(b, a, vectors));
    return [s, u, v];
  },
  vjp: (b, { inputs: [a], outputs, attrs: { compute_uv, full_matrices } }, [ds, du, dv]) => [
    () => {
      const [values, u, v] = compute_uv ? outputs : b.execute('Svd', [a]);
      const stretch = (): Operand => b.mul(u, asRow(b, ds));
      if (!compute_uv) return b.matMul(stretch(), v, false, true);
      const isUnique = !full_matrices || b.sizes.equal(b.sizes.at(a, -2), b.sizes.at(a, -1));
      const s = b.check(
        values,
        isUnique,
        'the full bases of an oblong matrix are not unique, so they have no gradient',
      );
      const left = b.matMul(b.add(stretch(), turning(b, u, du, s)), v, false, true);
      return b.add(left, b.matMul(u, turning(b, v, dv, s), false, true));
    },
  ],
  batch: (b, application) => withOmitted(b, batchStacks(b, application), application.attrs.compute_uv),
});
