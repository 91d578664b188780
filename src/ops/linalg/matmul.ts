import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { NUMBERS } from '../../graph/dtype.js';
import { type BatchedApplication, defineOp, type Inferred } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { broadcastShapes, mergeDims } from '../../graph/shape.js';
import { conjugate } from '../reductions/conjugate.js';
import { alignExamples, matrixShape, sumOverBroadcast } from './matrices.js';

function inferProduct(x: Operand, y: Operand, transposeX: boolean, transposeY: boolean): Inferred[] {
  const [left, right] = [matrixShape(x, transposeX), matrixShape(y, transposeY)];
  mergeDims(left.columns, right.rows, 'inner sizes');
  const batch = broadcastShapes(left.batch, right.batch);
  return [{ shape: batch && [...batch, left.rows, right.columns] }];
}

/** The product of stacks of matrices, each of which may be conjugated and transposed first. */
function product(b: Builder, x: Operand, y: Operand, adj_x: boolean, adj_y: boolean): Operand {
  return x.dtype === 'complex64' ? b.op('BatchMatMulV2', [x, y], { adj_x, adj_y }) : b.matMul(x, y, adj_x, adj_y);
}

function batchProduct(b: Builder, { inputs, batched }: BatchedApplication<unknown>, adjX: boolean, adjY: boolean) {
  const [x, y] = alignExamples(b, inputs, batched);
  return product(b, x, y, adjX, adjY);
}

/** The rows of a whole stack as one matrix. */
function allRows(b: Builder, x: Operand): Operand {
  if (x.rank === 2) return x;
  const sizes = b.sizes.of(x);
  return b.reshape(x, [b.sizes.product(sizes.slice(0, -1)), sizes[x.rank - 1]]);
}

export const MatMul = defineOp({
  name: 'MatMul',
  inputs: { a: { type: 'T', rank: 2 }, b: { type: 'T', rank: 2 } },
  outputs: { product: 'T' },
  attrs: { transpose_a: attr.bool(false), transpose_b: attr.bool(false), T: attr.type(NUMBERS) },
  infer([x, y], { transpose_a, transpose_b }) {
    const [left, right] = [matrixShape(x, transpose_a), matrixShape(y, transpose_b)];
    mergeDims(left.columns, right.rows, 'inner sizes');
    return [{ shape: [left.rows, right.columns] }];
  },
  vjp(b, { inputs: [x, y], attrs: { transpose_a: tx, transpose_b: ty } }, [dz]) {
    const times = (left: Operand, right: Operand, transpose_a: boolean, transpose_b: boolean): Operand =>
      b.op('MatMul', [left, right], { transpose_a, transpose_b });
    return [
      () => (tx ? times(conjugate(b, y), dz, ty, true) : times(dz, conjugate(b, y), false, !ty)),
      () => (ty ? times(dz, conjugate(b, x), true, tx) : times(conjugate(b, x), dz, !tx, false)),
    ];
  },
  batch(b, application) {
    const flags = [application.attrs.transpose_a, application.attrs.transpose_b];
    // A batched product conjugates what it transposes, and this one does not.
    const inputs = application.inputs.map((x, i) => (flags[i] ? conjugate(b, x) : x));
    return batchProduct(b, { ...application, inputs }, flags[0], flags[1]);
  },
});

export const BatchMatMulV2 = defineOp({
  name: 'BatchMatMulV2',
  inputs: { x: 'T', y: 'T' },
  outputs: { output: 'T' },
  attrs: { T: attr.type(NUMBERS), adj_x: attr.bool(false), adj_y: attr.bool(false) },
  infer: ([x, y], { adj_x, adj_y }) => inferProduct(x, y, adj_x, adj_y),
  vjp: (b, { inputs: [x, y], attrs: { adj_x, adj_y } }, [dz]) => [
    () => sumOverBroadcast(b, adj_x ? product(b, y, dz, adj_y, true) : product(b, dz, y, false, !adj_y), x, y),
    () => {
      // A weight that the whole batch shares gets one product over all the rows, not a sum of many.
      const [rows, dRows] = y.rank === 2 && !adj_x ? [allRows(b, x), allRows(b, dz)] : [x, dz];
      const dy = adj_y ? product(b, dRows, rows, true, adj_x) : product(b, rows, dRows, !adj_x, false);
      return sumOverBroadcast(b, dy, y, x);
    },
  ],
  batch: (b, application) => batchProduct(b, application, application.attrs.adj_x, application.attrs.adj_y),
});
