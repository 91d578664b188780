import type { Literal } from '../graph/literal.js';
import type { Location } from '../graph/location.js';
import { type Facts, TypedOperand } from '../graph/operand.js';

// As much of MLIR as a writer needs. Types and most attributes are already text; names are given when it is printed.

/** An SSA value. */
export interface Wire {
  /** What it would like to be called. */
  hint: string;
  readonly type: string;
}

/** A wire as an op's rules see it. Several may share one wire, each knowing more or less of it. */
export class MlirValue extends TypedOperand {
  readonly wire: Wire;

  constructor(facts: Facts, wire: Wire) {
    super(facts);
    this.wire = wire;
  }
}

/** A constant stays as it is until it is printed, since its text may be too long for a string. */
export type Attributes = Readonly<Record<string, string | Literal | undefined>>;

/** A region, all of which have one block. Its last operation is its terminator. */
export class Region {
  readonly parameters: Wire[] = [];
  operations: Operation[] = [];
}

/** Part of an operation's text. A region is printed without its parameters, which the text around it must name. */
export type Piece = string | Literal | Region;

/** An operation's text after its name, as its dialect prints it. */
export type CustomForm = (operation: Operation, nameOf: (wire: Wire) => string) => readonly Piece[];

/** All of an operation but its name and its values. */
export interface Details {
  /** The attributes that its definition declares. */
  readonly properties?: Attributes;
  readonly attributes?: Attributes;
  readonly regions?: readonly Region[];
  readonly form?: CustomForm;
}

export interface Operation extends Details {
  readonly name: string;
  readonly operands: readonly Wire[];
  readonly results: readonly Wire[];
  readonly location: Location;
}

export interface Func {
  /** All but `main` are private. */
  readonly name: string;
  readonly body: Region;
  readonly attributes?: Attributes;
  readonly parameterAttributes?: readonly Attributes[];
  readonly resultAttributes?: readonly Attributes[];
}

export interface Module {
  readonly name: string;
  readonly attributes?: Attributes;
  /** What comes before the functions, such as a mesh. */
  readonly declarations?: readonly Operation[];
  readonly functions: readonly Func[];
}

/** Drops each operation whose results nothing uses. One that has no results is there for its effect. */
export function removeUnused(region: Region, used: Set<Wire> = new Set()): void {
  const live: Operation[] = [];
  for (const operation of region.operations.toReversed()) {
    const { operands, results, regions = [] } = operation;
    if (results.length > 0 && !results.some((result) => used.has(result))) continue;
    for (const operand of operands) used.add(operand);
    for (const inner of regions) removeUnused(inner, used);
    live.push(operation);
  }
  region.operations = live.reverse();
}
