import type { AttrSpec, AttrValue } from '../../graph/attrs.js';
import type { GraphBuilder } from '../../graph/graph-builder.js';
import type { Operand } from '../../graph/operand.js';
import type { NodeDef } from '../generated/graph_pb.js';
import type { Source } from './source.js';

/** A condition that must hold for whatever depends on a node. */
export interface Guard {
  /** A bool scalar. */
  readonly ok: Operand;
  readonly message: string;
}

/** A node of the file, as a converter meets it. */
export interface Site {
  readonly b: GraphBuilder;
  readonly source: Source;
  readonly node: NodeDef;
  attr<T extends AttrValue>(name: string, spec: AttrSpec<T>): T;
  guard(guard: Guard): void;
}

/** How to read an op of TensorFlow's that is not an op here. */
export interface Converter {
  /** The number of inputs, unless it varies. */
  readonly arity?: number;
  /** The names of its output ports, if it has several. */
  readonly ports?: readonly string[];
  /** Issues what stands for the node's outputs. `undefined` leaves the node opaque. */
  convert(site: Site, inputs: readonly Operand[]): readonly Operand[] | undefined;
}

export type Converters = Readonly<Record<string, Converter>>;
