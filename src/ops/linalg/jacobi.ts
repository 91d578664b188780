import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import { choose } from '../control/branch.js';
import { loop } from '../control/loop.js';
import { qrFactors } from './elimination.js';
import { asColumn, asRow, diagonalOf, identities, mirrorLower, reorder, transposeMatrices } from './matrices.js';

// Jacobi's method, in float64: rotating pairs of rows until a symmetric matrix is diagonal. That is the matrix
// itself for its eigenvalues, and AAᵀ for its singular values. Disjoint pairs turn at once, and rows
// turn rather than columns because they are much faster to gather.

/** Convergence is quadratic, and takes about ten sweeps. */
const MOST_SWEEPS = 60;

/** An entry counts as 0 below this share of its two diagonal entries, */
const RELATIVE_ZERO = 2 ** -50;

/** or below this, in a matrix whose largest entry is 1. */
const ABSOLUTE_ZERO = 2 ** -130;

interface Method {
  /** For each i, the entries (i, i) and (i, partners[i]) of the symmetric matrix. The two of a pair are equal. */
  measure(b: Builder, a: Operand, partners: Operand): [Operand, Operand];
  readonly turnsColumns: boolean;
}

const EIGENVALUES: Method = {
  measure(b, a, partners) {
    const entries = diagonalOf(b, b.gather(a, partners, -2));
    return [diagonalOf(b, a), b.mul(b.add(entries, b.gather(entries, partners, -1)), 0.5)];
  },
  turnsColumns: true,
};

const SINGULAR_VALUES: Method = {
  measure: (b, a, partners) => [b.sum(b.square(a), [-1]), b.sum(b.mul(a, b.gather(a, partners, -2)), [-1])],
  turnsColumns: false,
};

/** The tangent of the smaller angle that clears each pair's entry; 0 if it is clear. A pair's two are opposite. */
function tangents(b: Builder, [own, between]: readonly Operand[], indices: Operand, partners: Operand): Operand {
  const other = b.gather(own, partners, -1);
  const negligible = b.add(b.mul(b.sqrt(b.abs(b.mul(own, other))), RELATIVE_ZERO), ABSOLUTE_ZERO);
  const turns = b.and(b.notEqual(indices, partners), b.greater(b.abs(between), negligible));
  const gap = b.mul(b.sub(other, own), 0.5);
  const tangent = b.div(between, b.add(b.abs(gap), b.sqrt(b.add(b.square(gap), b.square(between)))));
  const leads = b.or(b.greater(gap, 0), b.and(b.equal(gap, 0), b.less(indices, partners)));
  return b.select(turns, b.select(leads, tangent, b.neg(tangent)), 0);
}

/** Turns each pair whose indices add up to `round`, modulo their count, so that a sweep of rounds meets every pair. */
function turnPairs(b: Builder, method: Method, state: readonly Operand[], indices: Operand, round: Operand): Operand[] {
  const [a, basis, hasTurned] = state;
  const partners = b.floorMod(b.sub(round, indices), b.sizes.at(indices, 0));
  const tangent = tangents(b, method.measure(b, a, partners), indices, partners);
  const cosine = b.div(1, b.sqrt(b.add(b.square(tangent), 1)));
  const sine = b.mul(tangent, cosine);
  const turn = (x: Operand): Operand =>
    b.sub(b.mul(x, asColumn(b, cosine)), b.mul(b.gather(x, partners, -2), asColumn(b, sine)));
  return [
    method.turnsColumns ? turn(transposeMatrices(b, turn(a))) : turn(a),
    turn(basis),
    b.or(hasTurned, b.reduce('Any', b.notEqual(tangent, 0))),
  ];
}

/** Sweeps until nothing turns. `turned` is in units of `scale`, which keeps squares from overflowing. */
function diagonalize(b: Builder, method: Method, a: Operand): { turned: Operand; basis: Operand; scale: Operand } {
  const largest = b.reduce('Max', b.abs(a), [-2, -1]);
  const scale = asColumn(b, b.select(b.lessEqual(largest, 0), 1, largest));
  const side = b.sizes.at(a, -2);
  const indices = b.range(0, side);
  const [turned, basis] = loop(b, {
    limit: MOST_SWEEPS,
    carried: [b.div(a, asColumn(b, scale)), identities(b, a, side), b.scalar(true, 'bool')],
    test: (_, [, , hasTurned]) => hasTurned,
    body: (sweep, [x, vectors]) =>
      loop(sweep, {
        carried: [x, vectors, sweep.scalar(false, 'bool')],
        scanned: [indices],
        body: (inner, state, [round]) => turnPairs(inner, method, state, indices, round),
      }),
  });
  return { turned, basis, scale };
}

const descending = (b: Builder, x: Operand): readonly Operand[] => b.execute('TopKV2', [x, b.sizes.at(x, -1)]);

/** The rows of each matrix in this order, as columns. */
const asColumns = (b: Builder, x: Operand, order: Operand): Operand => transposeMatrices(b, reorder(b, x, order, -2));

/** The ascending eigenvalues and the eigenvectors of the symmetric matrices that have these lower triangles. */
export function eigenpairs(b: Builder, a: Operand): [Operand, Operand] {
  const { turned, basis, scale } = diagonalize(b, EIGENVALUES, mirrorLower(b, a));
  const values = b.mul(diagonalOf(b, turned), scale);
  const [, order] = descending(b, b.neg(values));
  return [reorder(b, values, order, -1), asColumns(b, basis, order)];
}

/** The descending singular values, then the left and the right vectors unless none are wanted. */
export function singularTriples(b: Builder, a: Operand, vectors: 'none' | 'thin' | 'full'): readonly Operand[] {
  const ofTall = (inner: Builder): Operand[] => tallTriples(inner, a, vectors);
  const ofWide = (inner: Builder): Operand[] => {
    const [values, ...bases] = tallTriples(inner, transposeMatrices(inner, a), vectors);
    return [values, ...bases.reverse()];
  };
  return byProportions(b, a, ofTall, ofWide);
}

/** Takes one way for matrices that are at least as tall as they are wide, and another for the rest. */
export function byProportions(
  b: Builder,
  a: Operand,
  ...[ofTall, ofWide]: readonly ((b: Builder) => readonly Operand[])[]
): readonly Operand[] {
  const isTall = b.sizes.lessEqual(b.sizes.at(a, -1), b.sizes.at(a, -2));
  if (typeof isTall !== 'boolean') return choose(b, isTall, [ofTall, ofWide]);
  return isTall ? ofTall(b) : ofWide(b);
}

function tallTriples(b: Builder, a: Operand, vectors: 'none' | 'thin' | 'full'): Operand[] {
  const { turned, basis, scale } = diagonalize(b, SINGULAR_VALUES, transposeMatrices(b, a));
  const [lengths, order] = descending(b, b.sqrt(b.sum(b.square(turned), [-1])));
  const values = b.mul(lengths, scale);
  if (vectors === 'none') return [values];
  // The columns are orthogonal already. QR normalises them, and completes the basis where they are 0 or missing.
  const [rows, columns] = b.sizes.of(a).slice(-2);
  const identity = identities(b, a, rows, vectors === 'full' ? rows : columns);
  const { q, r } = qrFactors(b, asColumns(b, turned, order), identity);
  const right = asColumns(b, basis, order);
  return [values, q, b.select(asRow(b, b.less(diagonalOf(b, r), 0)), b.neg(right), right)];
}
