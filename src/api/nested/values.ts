import { inspect } from 'node:util';
import type { DType } from '../../graph/dtype.js';
import { invalid, TracegraphError } from '../../graph/errors.js';
import { type Dim, formatShape, isKnown } from '../../graph/shape.js';
import { didYouMean } from '../../graph/suggest.js';
import { placesInRows, rowLengths } from '../../ops/arrays/rows.js';
import { build, type SizeLike } from '../../tracing/apply.js';
import { Composite, type Container, compositeKind, type Parts } from '../../tracing/containers.js';
import { type NestedNumbers, Tensor } from '../../tracing/tensor.js';
import { describeValue, flatten } from '../../tracing/tree.js';

/** What a field holds, and what the functions of `nested` take. */
export type Nested = Tensor | RaggedTensor | StructuredTensor;

/** Numbers in lists and records. */
export type NestedData = number | NestedData[] | { [field: string]: NestedData };

interface Kinds {
  tensor: Tensor;
  ragged: RaggedTensor;
  structured: StructuredTensor;
}

const RAGGED = compositeKind('a ragged tensor', (parts) => new RaggedTensor(parts), 'rowSplits');

/** Rows of unequal lengths, stored end to end. Axis 0 counts the rows, and axis 1 runs along each. */
export class RaggedTensor extends Composite {
  /** @internal */
  constructor(parts: Parts) {
    super(RAGGED, parts);
    const { rowSplits } = parts;
    if (rowSplits instanceof Tensor && (rowSplits.operand.shape?.length ?? 1) !== 1) {
      throw invalid('a ragged tensor cannot be mapped over or stacked, as vmap and scan do', {
        hint: 'use its values, or pad it with nested.toPadded()',
      });
    }
  }

  /** The rows, joined. It is ragged itself if a further axis is. */
  get values(): Tensor | RaggedTensor {
    return this.parts.values as Tensor | RaggedTensor;
  }

  /** An int32 vector: where each row starts among the values, and then where the last ends. */
  get rowSplits(): Tensor {
    return this.parts.rowSplits as Tensor;
  }

  /** The values with every ragged axis joined. */
  get flatValues(): Tensor {
    const { values } = this;
    return values instanceof RaggedTensor ? values.flatValues : values;
  }

  get dtype(): DType {
    return this.values.dtype;
  }

  get rank(): number {
    return this.values.rank + 1;
  }

  /** The size of each axis, or `null` where it is ragged or unknown. */
  get shape(): readonly (number | null)[] {
    const [splits] = sizesOf(this.rowSplits);
    return [splits === null ? null : splits - 1, null, ...sizesOf(this.values).slice(1)];
  }

  /** The number of rows: while tracing, perhaps a scalar that stands for it. */
  get rowCount(): SizeLike {
    return this.shape[0] ?? build((b) => b.sub(b.sizes.at(this.rowSplits.operand, 0), 1));
  }

  rowLengths(): Tensor {
    return build((b) => rowLengths(b, this.rowSplits.operand));
  }

  /**
   * The row of each of the values.
   * @example segmentSum(x.flatValues, x.rowIds(), x.rowCount); // the sum of each row
   */
  rowIds(): Tensor {
    const { values } = this;
    const count = values instanceof Tensor ? values.operand : undefined;
    return build((b) => placesInRows(b, this.rowSplits.operand, count && b.sizes.at(count, 0))[0]);
  }

  toArray(): NestedNumbers[] {
    const values = this.values.toArray() as NestedNumbers[];
    const splits = this.rowSplits.toArray(1);
    return splits.slice(1).map((end, row) => values.slice(splits[row], end));
  }

  toJSON(): NestedNumbers[] {
    return this.toArray();
  }

  override toString(): string {
    return show('ragged', this);
  }

  [inspect.custom](): string {
    return this.toString();
  }
}

/** Stands in for the fields of a structure that has none, to keep its shape. No field may have this name. */
export const BLANK = '_';

const structuredKinds: Container[] = [];

/** The field that a structure's rank is counted from, whatever the order of its fields. */
export const anchorOf = <T>(parts: Readonly<Record<string, T>>): T => parts[Object.keys(parts).sort()[0]];

/** Records with one schema, stored as one array for each field. The shape of each field starts with the structure's. */
export class StructuredTensor extends Composite {
  /** @internal */
  readonly innerRank: number;

  /**
   * `innerRank` is how many more axes the anchor has than the structure. Unlike the rank, it stays true when `vmap` or
   * `scan` takes an axis from every field.
   * @internal
   */
  constructor(parts: Parts, innerRank: number) {
    structuredKinds[innerRank] ??= compositeKind(
      `a structured tensor whose first field adds ${innerRank} to its rank`,
      (others) => new StructuredTensor(others, innerRank),
    );
    super(structuredKinds[innerRank], parts);
    this.innerRank = innerRank;
  }

  /** @internal */
  get columns(): Readonly<Record<string, Nested>> {
    return this.parts as Record<string, Nested>;
  }

  get fieldNames(): string[] {
    return Object.keys(this.parts).filter((name) => name !== BLANK);
  }

  /** 0 for one record, 1 for a list of them, and so on. */
  get rank(): number {
    return anchorOf(this.columns).rank - this.innerRank;
  }

  /** The size of each axis, or `null` where it is ragged or unknown. */
  get shape(): readonly (number | null)[] {
    const shapes = Object.values(this.columns).map(sizesOf);
    return Array.from({ length: this.rank }, (_, axis) => shapes.map((shape) => shape[axis]).find(isKnown) ?? null);
  }

  /**
   * A field, by its name or by a path such as `'author.age'`. Naming its kind checks that, and narrows the type.
   * @example mean(people.field('age', 'tensor'));
   */
  field(path: string): Nested;
  field<K extends keyof Kinds>(path: string, kind: K): Kinds[K];
  field(path: string, kind?: keyof Kinds): Nested {
    const found = namesIn(path).reduce<Nested>((parent, name) => childOf(parent, name, path), this);
    if (kind === undefined || kind === kindOf(found)) return found;
    throw invalid(`the field ${path} is of the kind ${kindOf(found)}, not ${kind}`);
  }

  /** The records, in nested arrays. */
  toArray(): NestedData {
    const names = Object.keys(this.parts);
    const zip = (columns: readonly NestedData[], depth: number): NestedData => {
      if (depth === 0)
        return Object.fromEntries(names.flatMap((name, i) => (name === BLANK ? [] : [[name, columns[i]]])));
      const lists = columns as readonly NestedData[][];
      const rowAt = (row: number): NestedData[] => lists.map((list) => list[row]);
      return lists[0].map((_, row) => zip(rowAt(row), depth - 1));
    };
    const columns = Object.values(this.columns).map((column) => column.toArray());
    return zip(columns, this.rank);
  }

  toJSON(): NestedData {
    return this.toArray();
  }

  override toString(): string {
    return show('structured', this);
  }

  [inspect.custom](): string {
    return this.toString();
  }
}

export function structuredOf(columns: Readonly<Record<string, Nested>>, rank: number): StructuredTensor {
  return new StructuredTensor(columns, anchorOf(columns).rank - rank);
}

export function raggedOf(values: Tensor | RaggedTensor, rowSplits: Tensor): RaggedTensor {
  return new RaggedTensor({ values, rowSplits });
}

export function kindOf(x: Nested): keyof Kinds {
  if (x instanceof Tensor) return 'tensor';
  if (x instanceof RaggedTensor) return 'ragged';
  if (x instanceof StructuredTensor) return 'structured';
  throw invalid(`expected a tensor, a ragged tensor or a structured tensor, but got ${describeValue(x)}`, {
    hint: 'make one with tensor(), nested.ragged() or nested.records()',
  });
}

export function namesIn(path: string): string[] {
  if (typeof path === 'string') return path.split('.');
  throw invalid(`a field is named by a string such as 'author.age', not ${describeValue(path)}`);
}

export function childOf(parent: Nested, name: string, path: string): Nested {
  const names = parent instanceof StructuredTensor ? parent.fieldNames : [];
  if (parent instanceof StructuredTensor && names.includes(name)) return parent.columns[name];
  throw new TracegraphError('NOT_FOUND', `there is no field ${JSON.stringify(path)}`, {
    hint: didYouMean(name, names) ?? (names.length > 0 ? `the fields there are ${names.join(', ')}` : undefined),
  });
}

export function sizesOf(x: Nested): readonly (number | null)[] {
  return x instanceof Tensor ? x.operand.dims.map((dim: Dim) => (isKnown(dim) ? dim : null)) : x.shape;
}

function show(kind: string, x: RaggedTensor | StructuredTensor): string {
  const { leaves } = flatten(x, (part): part is unknown => !(part instanceof Composite), 'the value');
  if (!leaves.every((leaf) => leaf instanceof Tensor)) return `${kind} ${inspect(x.parts, { depth: null })}`;
  const type = `${x instanceof RaggedTensor ? x.dtype : ''}${formatShape(x.shape)}`;
  if (!leaves.every(({ operand }) => operand.literal)) return `traced ${kind} ${type}`;
  return `${kind} ${type} ${inspect(x.toArray(), { depth: null, maxArrayLength: 8 })}`;
}
