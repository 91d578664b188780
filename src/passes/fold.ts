import { subgraphsOf } from '../graph/attrs.js';
import { TracegraphError } from '../graph/errors.js';
import { Literal } from '../graph/literal.js';
import type { Facts } from '../graph/operand.js';
import { prints } from '../graph/prints.js';
import { elementCount, isStatic } from '../graph/shape.js';
import { type Rule, rewrite } from './rewrite.js';

/** A result with more elements than this, and than its inputs have, is cheaper to compute than to store. */
const LARGEST_GROWTH = 4096;

const countElements = (tensors: readonly Facts[]): number =>
  tensors.reduce((total, { shape }) => total + (isStatic(shape) ? elementCount(shape) : 0), 0);

const fold: Rule = ({ node: { definition }, inputs, attrs }, b, { evaluate }) => {
  const { effect, opaque } = definition;
  if (effect || opaque || inputs.length === 0 || !inputs.every(({ literal }) => literal)) return undefined;
  if (!evaluate || subgraphsOf(attrs).length > 0) return undefined;
  const literals = inputs.map(({ literal }) => literal as Literal);
  try {
    const outputs = b.infer(definition, literals, attrs);
    if (countElements(outputs) > Math.max(LARGEST_GROWTH, countElements(inputs))) return undefined;
    return evaluate(definition, literals, attrs);
  } catch (error) {
    // The node may sit in a branch that is never taken, so its failure waits for the run.
    if (error instanceof TracegraphError) return undefined;
    throw error;
  }
};

/** Inference knows the value of a `Shape`, and of arithmetic on it, without the tensor itself. */
const foldInferred: Rule = ({ node }) => {
  if (node.op === 'Const' || node.definition.effect || prints(node.definition, node.attrs)) return undefined;
  const known = node.outputs.map(Literal.fromFacts);
  return known.length > 0 && known.every((literal) => literal !== undefined) ? known : undefined;
};

/** Replaces each node whose results are known before the graph runs by constants. */
export const foldConstants = rewrite('fold-constants', [foldInferred, fold]);
