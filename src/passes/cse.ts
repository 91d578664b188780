import { Value } from '../graph/graph.js';
import { attrsKey, identityKey } from '../graph/keys.js';
import type { Operand } from '../graph/operand.js';
import { rewrite } from './rewrite.js';

/** Keeps one of each set of nodes that have the same op, attributes and inputs. */
export const commonSubexpressions = rewrite('common-subexpressions', () => {
  const seen = new Map<string, readonly Operand[]>();
  return [
    ({ node, inputs, attrs }, b) => {
      // An op that we do not know may have state.
      if (node.definition.effect || node.definition.opaque) return undefined;
      const key = `${node.op}(${inputs.map(operandKey)})${attrsKey(attrs)}`;
      const outputs = seen.get(key) ?? b.copy(node, inputs, attrs);
      seen.set(key, outputs);
      return outputs;
    },
  ];
});

// Equal constants have been merged before their users are met, so identity is enough.
const operandKey = (operand: Operand): string | number =>
  operand instanceof Value ? operand.id : identityKey(operand);
