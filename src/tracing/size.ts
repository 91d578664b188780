import { inspect } from 'node:util';
import type { Builder } from '../graph/builder.js';
import { coerce, LateNumber } from '../graph/coerce.js';
import { invalid } from '../graph/errors.js';
import type { Operand } from '../graph/operand.js';

/** The size of an axis that is unknown while tracing. It stands wherever a size or a number does. */
export class SymbolicSize extends LateNumber {
  readonly #operand: Operand;
  readonly #axis: number;

  /** @internal */
  constructor(operand: Operand, axis: number) {
    super();
    this.#operand = operand;
    this.#axis = axis;
  }

  /** Its name in the signature, or `null` if it has none. */
  get symbol(): string | null {
    return this.#operand.dims[this.#axis] as string | null;
  }

  /** @internal */
  emit(b: Builder): Operand {
    return coerce(b, b.sizes.at(this.#operand, this.#axis), 'int32');
  }

  override toString(): string {
    return this.symbol ?? '?';
  }

  override valueOf(): never {
    throw invalid(`the size ${this.toString()} is unknown until the graph runs, so JavaScript cannot compute with it`, {
      hint: 'use add(), mul() and their like, which take sizes',
    });
  }

  [inspect.custom](): string {
    return this.toString();
  }
}

/** The size of an axis: a number, or while tracing perhaps a symbol. */
export type Size = number | SymbolicSize;
