import type { Operand } from './operand.js';
import { axesBetween, isKnown, isStatic } from './shape.js';
import type { Shorthand } from './shorthand.js';

/** A size as a rule computes with it: a number when it is known, and otherwise an int32 scalar. */
export type Extent = number | Operand;

/** Lets a rule be written once for known and unknown sizes. */
export class Sizes {
  readonly #b: Shorthand;

  constructor(b: Shorthand) {
    this.#b = b;
  }

  /** The size of each axis of `x`. */
  of(x: Operand): readonly Extent[] {
    const { dims } = x;
    if (isStatic(dims)) return dims;
    const measured = this.unpack(this.#b.shapeOf(x));
    return dims.map((dim, axis) => (isKnown(dim) ? dim : measured[axis]));
  }

  /** The size of one axis, which may count from the back. */
  at(x: Operand, axis: number): Extent {
    const dim = x.dims.at(axis);
    return isKnown(dim) ? dim : this.of(x)[axis < 0 ? axis + x.rank : axis];
  }

  /** The elements of an integer tensor of known shape, in row-major order. */
  unpack(x: Operand): readonly Extent[] {
    const known = x.knownInts;
    if (known) return known;
    const b = this.#b;
    const count = x.staticShape.reduce((product, size) => product * size, 1);
    if (x.rank === 0) return [b.cast(x, 'int32')];
    const scalars = b.execute('Unpack', [b.reshape(b.cast(x, 'int32'), [count])], { num: count });
    const elements = x.elements ?? [];
    return axesBetween(0, count).map((i) => (isKnown(elements[i]) ? elements[i] : scalars[i]));
  }

  add(x: Extent, y: Extent): Extent {
    return x === 0 ? y : y === 0 ? x : this.#apply('AddV2', x, y, (a, b) => a + b);
  }

  sub(x: Extent, y: Extent): Extent {
    return y === 0 ? x : this.#apply('Sub', x, y, (a, b) => a - b);
  }

  mul(x: Extent, y: Extent): Extent {
    return x === 1 ? y : y === 1 ? x : this.#apply('Mul', x, y, (a, b) => a * b);
  }

  floorDiv(x: Extent, y: Extent): Extent {
    return y === 1 ? x : this.#apply('FloorDiv', x, y, (a, b) => Math.floor(a / b));
  }

  ceilDiv(x: Extent, y: Extent): Extent {
    return this.floorDiv(this.add(x, this.sub(y, 1)), y);
  }

  max(x: Extent, y: Extent): Extent {
    return this.#apply('Maximum', x, y, Math.max);
  }

  min(x: Extent, y: Extent): Extent {
    return this.#apply('Minimum', x, y, Math.min);
  }

  product(sizes: readonly Extent[]): Extent {
    return sizes.reduce((product, size) => this.mul(product, size), 1);
  }

  /** A condition for `check`. */
  equal(x: Extent, y: Extent): boolean | Operand {
    if (x === y || (typeof x === 'number' && typeof y === 'number')) return x === y;
    return this.#b.equal(x, y);
  }

  /** A condition for `check`. */
  lessEqual(x: Extent, y: Extent): boolean | Operand {
    return typeof x === 'number' && typeof y === 'number' ? x <= y : this.#b.lessEqual(x, y);
  }

  /** The size as a scalar of the dtype that `like` has. */
  scalarLike(size: Extent, like: Pick<Operand, 'dtype'>): Operand {
    return typeof size === 'number' ? this.#b.scalar(size, like.dtype) : this.#b.cast(size, like.dtype);
  }

  #apply(op: string, x: Extent, y: Extent, compute: (x: number, y: number) => number): Extent {
    return typeof x === 'number' && typeof y === 'number' ? compute(x, y) : this.#b.op(op, [x, y]);
  }
}
