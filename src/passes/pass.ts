import type { Attrs } from '../graph/attrs.js';
import type { Graph } from '../graph/graph.js';
import type { Literal } from '../graph/literal.js';
import type { Op, OpTable } from '../graph/op.js';

/** Computes one op on constants. */
export type Evaluator = (op: Op, inputs: readonly Literal[], attrs: Attrs) => readonly Literal[];

export interface PassContext {
  readonly ops: OpTable;
  /** Throws for an op that fails, and for every op where ONNX Runtime is missing. */
  readonly evaluate?: Evaluator;
  /** Where the graph will run, if it is being compiled. */
  readonly device?: { readonly name: string; readonly kind: string };
}

/** Graph in, graph out: the same inputs, the same outputs, the same results. */
export interface Pass {
  readonly name: string;
  /** It returns the graph that it was given when it has nothing to do, so it can be repeated until then. */
  readonly settles?: boolean;
  /** It makes nodes that only the runtime understands, so it comes after the passes of plugins. */
  readonly isLast?: boolean;
  run(graph: Graph, context: PassContext): Graph;
}
