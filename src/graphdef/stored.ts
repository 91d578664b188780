import type { Literal } from '../graph/literal.js';
import type { GraphDef, NodeDef } from './generated/graph_pb.js';

export const DEFAULT_SIGNATURE = 'serving_default';

/** One way to call a model: the tensor that each key stands for. A TF.js model may leave a side empty. */
export interface Signature {
  readonly inputs: ReadonlyMap<string, string>;
  readonly outputs: ReadonlyMap<string, string>;
}

export interface StoredVariable {
  /** What the model's author called it. */
  readonly name: string;
  readonly value: Literal;
  readonly isTrainable: boolean;
}

/** A model's files, opened. Every format comes down to a GraphDef, and what is kept beside it. */
export interface StoredModel {
  readonly message: GraphDef;
  readonly signatures: ReadonlyMap<string, Signature>;
  /** What is called when no signature is chosen. */
  readonly usual?: Signature;
  /** Reads the variables among these nodes, and gives them by node name. */
  readVariables?(nodes: readonly NodeDef[]): Promise<ReadonlyMap<string, StoredVariable>>;
}
