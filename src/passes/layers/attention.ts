import type { Operand } from '../../graph/operand.js';
import { isKnown, provablyEqual } from '../../graph/shape.js';
import { Attention, BatchMatMulV2, Softmax } from '../../ops/all.js';
import { argumentsOf, producedBy } from '../patterns.js';
import { on, type Rule } from '../rewrite.js';
import { factorsOf } from './factors.js';

const HEADS_LAST = [0, 2, 1, 3];

/** softmax(q · kᵀ × scale) · v on `[batch, heads, positions, width]`, where nothing else reads the weights. */
export const recogniseAttention: Rule = on(BatchMatMulV2, ({ inputs: [weights, value], attrs, isShared }, b) => {
  const [scores] = argumentsOf(weights, Softmax);
  if (scores?.dtype !== 'float32' || attrs.adj_x || attrs.adj_y) return undefined;
  const { coefficient: scale, others } = factorsOf(scores, undefined, 1);
  const product = others.length === 1 ? producedBy(others[0], BatchMatMulV2) : undefined;
  if (!product || product.attrs.adj_x || [weights, scores, others[0]].some(isShared) || !(scale > 0)) return undefined;
  const [query, key] = product.inputs;
  const isAligned = ({ shape }: Operand): boolean =>
    shape?.length === 4 && provablyEqual(shape.slice(0, 2), query.shape?.slice(0, 2) ?? null);
  if (![query, key, value].every(isAligned) || !isKnown(query.dims[1])) return undefined;
  const keyOrder = product.attrs.adj_y ? HEADS_LAST : [0, 3, 1, 2];
  // The transposes cancel those that split the heads off.
  const operands = [b.transpose(query, HEADS_LAST), b.transpose(key, keyOrder), b.transpose(value, HEADS_LAST)];
  return b.transpose(b.op(Attention, operands, { scale }), HEADS_LAST);
});
