import { invalid } from '../../graph/errors.js';
import { Spec } from '../../graph/graph.js';
import { checkOptions } from '../../graph/options.js';
import type { Composite } from '../../tracing/containers.js';
import { describeValue } from '../../tracing/tree.js';
import { spec } from '../tensor.js';
import { checkFieldName, checkRank, entriesOf } from './fields.js';
import { anchorOf, RaggedTensor, StructuredTensor } from './values.js';

/** What stands for a tensor, a ragged tensor or a structured one in a signature. */
export type NestedSpec = Spec | Composite;

function rankOf(type: NestedSpec): number {
  if (type instanceof RaggedTensor) return rankOf(type.parts.values as NestedSpec) + 1;
  if (type instanceof StructuredTensor) return rankOf(anchorOf(type.parts) as NestedSpec) - type.innerRank;
  if (type instanceof Spec && type.shape) return type.shape.length;
  throw invalid(`expected a spec of known rank, but got ${describeValue(type)}`);
}

/**
 * Stands in a signature for any ragged tensor whose values fit `values`.
 * @example raggedSpec(spec('float32', [null, 2])); // any number of rows, each of any number of pairs
 */
export function raggedSpec(values: NestedSpec): Composite {
  if (values instanceof StructuredTensor || rankOf(values) === 0) {
    throw invalid('the values of a ragged tensor are a ragged tensor, or a tensor of rank 1 or more');
  }
  return new RaggedTensor({ values, rowSplits: spec('int32', [null]) });
}

/**
 * Stands in a signature for any structured tensor with these fields. Its rank is by default 1.
 * @example structuredSpec({ age: spec('float32', [null]), scores: raggedSpec(spec('float32', [null])) });
 */
export function structuredSpec(
  fields: Readonly<Record<string, NestedSpec>>,
  options: { readonly rank?: number } = {},
): Composite {
  const rank = checkRank(checkOptions('structuredSpec', options, ['rank']).rank ?? 1);
  const entries = entriesOf('structuredSpec', fields);
  if (entries.length === 0) throw invalid('structuredSpec needs at least one field');
  for (const [name, type] of entries) {
    checkFieldName(name);
    if (rankOf(type) < rank)
      throw invalid(`the field ${name} has rank ${rankOf(type)}, but its structure has rank ${rank}`);
  }
  return new StructuredTensor({ ...fields }, rankOf(anchorOf(fields)) - rank);
}
