import type { DType, Scalar } from '../../graph/dtype.js';
import { explaining, invalid, TracegraphError } from '../../graph/errors.js';
import { checkOptions } from '../../graph/options.js';
import { containerOf, OBJECT } from '../../tracing/containers.js';
import type { Tensor } from '../../tracing/tensor.js';
import { describeValue } from '../../tracing/tree.js';
import { checkList } from '../arrays/arguments.js';
import { type TensorData, tensor } from '../tensor.js';
import { treeLeaves } from '../tree.js';
import { mapColumns } from './axes.js';
import { checkFieldName, checkRank, structured } from './fields.js';
import { at } from './indexing.js';
import { type Nested, type RaggedTensor, raggedOf, StructuredTensor, structuredOf } from './values.js';

const MAX_DEPTH = 64;

type List = ArrayLike<unknown>;

const isList = (value: unknown): value is List =>
  Array.isArray(value) || (ArrayBuffer.isView(value) && 'length' in value);
const isRecord = (value: unknown): value is Record<string, unknown> => containerOf(value) === OBJECT;

function checkDepth(depth: number): void {
  if (depth <= MAX_DEPTH) return;
  throw new TracegraphError('RESOURCE_EXHAUSTED', `the data is nested more than ${MAX_DEPTH} deep, or holds itself`);
}

/** Lists joined end to end, and their splits. `subject` names them in the error. */
function joinLists(lists: readonly unknown[], subject: string): [unknown[], Tensor] {
  const items: unknown[] = [];
  const splits = [0];
  for (const list of lists) {
    if (!isList(list)) throw invalid(`${subject} has ${describeValue(list)} where a list is due`);
    for (let i = 0; i < list.length; i++) items.push(list[i]);
    splits.push(items.length);
  }
  return [items, tensor(splits, { dtype: 'int32' })];
}

export interface RaggedOptions {
  /** By default as in `tensor`. */
  readonly dtype?: DType;
  /** How many axes after the first are ragged; by default all. The others must be regular. */
  readonly raggedRank?: number;
}

/**
 * Makes a ragged tensor from nested lists, whose numbers all lie at one depth.
 * @example ragged([[1, 2], [], [3]]); ragged(strokes, { raggedRank: 1 }); // [stroke, point, 2]
 */
export function ragged(rows: readonly TensorData[], options: RaggedOptions = {}): RaggedTensor {
  const { dtype, raggedRank } = checkOptions('ragged', options, ['dtype', 'raggedRank']);
  if (raggedRank !== undefined && checkRank(raggedRank) === 0) throw invalid('raggedRank must be 1 or more');
  const convert = (lists: readonly unknown[], depth: number): RaggedTensor => {
    checkDepth(depth);
    const [items, splits] = joinLists(lists, 'the data');
    const goesOn = raggedRank === undefined ? items.some(isList) : depth < raggedRank;
    return raggedOf(goesOn ? convert(items, depth + 1) : tensor(items as TensorData, { dtype }), splits);
  };
  return convert(checkList('the rows of a ragged tensor', rows), 1);
}

export interface RecordsOptions {
  /** The dtypes of fields, by their paths. By default they are as in `tensor`. */
  readonly dtypes?: Readonly<Record<string, DType>>;
}

/** Turns the values that one field has in all the records into a column. `dtypes` loses each path that it is used for. */
function columnOf(items: readonly unknown[], path: string, dtypes: Map<string, DType>, depth: number): Nested {
  checkDepth(depth);
  const subject = path ? `the field ${path}` : 'the data';
  if (items.some(isList)) {
    const [inner, splits] = joinLists(items, subject);
    return mapColumns(columnOf(inner, path, dtypes, depth + 1), (column) => raggedOf(column, splits));
  }
  if (path && !items.some(isRecord)) {
    const dtype = dtypes.get(path);
    dtypes.delete(path);
    return explaining(subject, () => tensor(items as Scalar[], { dtype }));
  }
  const names = commonKeys(items, subject);
  if (names.length === 0) return structured({}, { shape: [items.length] });
  const entries = names.map((name) => {
    const values = items.map((item) => (item as Record<string, unknown>)[name]);
    return [name, columnOf(values, path ? `${path}.${name}` : name, dtypes, depth + 1)];
  });
  return structuredOf(Object.fromEntries(entries), 1);
}

function commonKeys(items: readonly unknown[], subject: string): string[] {
  const names = isRecord(items[0]) ? Object.keys(items[0]).map(checkFieldName) : [];
  for (const item of items) {
    if (!isRecord(item)) throw invalid(`${subject} has ${describeValue(item)} where a record is due`);
    const own = Object.keys(item);
    if (own.length === names.length && names.every((name) => Object.hasOwn(item, name))) continue;
    throw invalid(`${subject} has records with different keys: { ${names.join(', ')} } and { ${own.join(', ')} }`);
  }
  return names;
}

/**
 * Makes a structured tensor from a record, or from nested lists of records. Each list but the outermost becomes a
 * ragged axis, so the result's type does not depend on whether the lengths happen to agree.
 * @example records([{ id: 1, scores: [0.5, 1] }, { id: 2, scores: [] }], { dtypes: { id: 'int32' } });
 * @throws If the records differ in their keys or their nesting.
 */
export function records(data: object, options: RecordsOptions = {}): StructuredTensor {
  const dtypes = new Map(Object.entries(checkOptions('records', options, ['dtypes']).dtypes ?? {}));
  const items = Array.isArray(data) ? data : [data];
  const list = columnOf(items, '', dtypes, 1) as StructuredTensor;
  // Where there are no records, nothing says what their fields would be.
  const stray = [...dtypes.keys()].find((path) => !endsEmpty(list, path));
  if (stray !== undefined) throw invalid(`dtypes names ${stray}, which is not a field that holds numbers`);
  return Array.isArray(data) ? list : at(list, 0);
}

/** Whether a path leads into lists that are all empty. */
function endsEmpty(x: Nested, path: string): boolean {
  const [name, ...rest] = path.split('.');
  const hasField = x instanceof StructuredTensor && x.fieldNames.includes(name);
  if (hasField) return rest.length > 0 && endsEmpty(x.columns[name], rest.join('.'));
  return treeLeaves(x).every(({ size }) => size === 0);
}
