import type { Op } from '../graph/op.js';
import type { FunctionDef, NodeDef } from './generated/graph_pb.js';

/** The op of one node that was read and not understood. It keeps all that is needed to write the node again. */
export interface OpaqueOp extends Op {
  readonly source: NodeDef;
  /** The functions that its attributes name, and those that they call. */
  readonly functions: readonly FunctionDef[];
  /** Whether its outputs are known by port (`values:0`), as in a function, and not by index. */
  readonly hasPorts: boolean;
}

/** The name of the ports that carry no data: each is a bool that stands for an opaque node having run. */
export const CONTROL_PORT = '^';

export const isOpaque = (op: Op): op is OpaqueOp => op.opaque === true;
