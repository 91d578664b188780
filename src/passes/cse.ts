import { Value } from '../graph/graph.js';
import { attrsKey, identityKey } from '../graph/keys.js';
import type { Operand } from '../graph/operand.js';
import { prints } from '../graph/prints.js';
import { rewrite } from './rewrite.js';

/** Keeps one of each set of nodes that have the same op, attributes and inputs. */
export const commonSubexpressions = rewrite('common-subexpressions', () => {
  const seen = new Map<string, readonly Operand[]>();
  return [
    ({ node, inputs, attrs }, b) => {
      // An op that we do not know may have state.
      if (node.definition.effect || node.definition.opaque || prints(node.definition, attrs)) return undefined;
      const keys = inputs.map(operandKey);
      const key = `${node.op}(${isCommutative(node.op) ? keys.sort() : keys})${attrsKey(attrs)}`;
      const outputs = seen.get(key) ?? b.copy(node, inputs, attrs);
      seen.set(key, outputs);
      return outputs;
    },
  ];
});

const isCommutative = (op: string): boolean => op === 'AddV2' || op === 'Mul';

// Equal constants have been merged before their users are met, so identity is enough.
const operandKey = (operand: Operand): string | number =>
  operand instanceof Value ? operand.id : identityKey(operand);
