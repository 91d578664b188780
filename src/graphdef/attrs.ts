import { isUtf8 } from 'node:buffer';
import { create } from '@bufbuild/protobuf';
import type { AttrKind, AttrSpec, AttrValue } from '../graph/attrs.js';
import type { DType } from '../graph/dtype.js';
import { invalid } from '../graph/errors.js';
import type { Literal } from '../graph/literal.js';
import type { Shape } from '../graph/shape.js';
import {
  type AttrValue as AttrProto,
  AttrValue_ListValueSchema,
  AttrValueSchema,
  type NameAttrList,
  NameAttrListSchema,
} from './generated/graph_pb.js';
import type { DataType, TensorProto, TensorShapeProto } from './generated/tensor_pb.js';
import { writeTensor } from './tensors.js';
import { readDType, readShape, writeDType, writeShape } from './types.js';

export type { AttrProto };
export type AttrProtos = Readonly<Record<string, AttrProto>>;
export type AttrType = Pick<AttrSpec, 'kind' | 'list'>;

/** The field for each kind, in an attribute and in its list alike. */
const FIELDS = {
  string: 's',
  int: 'i',
  float: 'f',
  bool: 'b',
  type: 'type',
  shape: 'shape',
  tensor: 'tensor',
  func: 'func',
} as const satisfies Record<AttrKind, string>;

const KINDS = Object.keys(FIELDS) as AttrKind[];

/** What an attribute holds; `undefined` for one that holds nothing. An empty list passes for one of integers. */
export function typeOfAttr({ value }: AttrProto): AttrType | undefined {
  if (value.case === 'list') {
    return { kind: KINDS.find((kind) => value.value[FIELDS[kind]].length > 0) ?? 'int', list: true };
  }
  const kind = KINDS.find((each) => FIELDS[each] === value.case);
  return kind && { kind, list: false };
}

/** The items of a list, or the one value of any other attribute, as the file has them. */
function itemsOf({ value }: AttrProto, kind: AttrKind): readonly unknown[] {
  if (value.case === 'list') return value.value[FIELDS[kind]];
  return value.case === FIELDS[kind] ? [value.value] : [];
}

/** The functions that an attribute names. */
export const functionsIn = (attr: AttrProto): readonly NameAttrList[] => itemsOf(attr, 'func') as NameAttrList[];

/** An attribute's value, which must be of this type. A function comes back as its name. */
export function readAttr(
  attr: AttrProto,
  { kind, list }: AttrType,
  readTensor: (tensor: TensorProto) => Literal,
): AttrValue {
  const describe = (type?: AttrType): string => (type?.list ? `a list of ${type.kind}` : (type?.kind ?? 'nothing'));
  const found = typeOfAttr(attr);
  const isEmpty = !found || itemsOf(attr, found.kind).length === 0;
  if (list && isEmpty) return [];
  if (found?.kind !== kind || found.list !== list) {
    throw invalid(`it must hold ${describe({ kind, list })}, but holds ${describe(found)}`);
  }
  const values = itemsOf(attr, kind).map((item): AttrValue => {
    if (kind === 'string') return readString(item as Uint8Array);
    if (kind === 'int') return Number.isSafeInteger(Number(item)) ? Number(item) : (item as bigint);
    if (kind === 'type') return readDType(item as DataType);
    if (kind === 'shape') return readShape(item as TensorShapeProto);
    if (kind === 'tensor') return readTensor(item as TensorProto);
    return kind === 'func' ? (item as NameAttrList).name : (item as number | boolean);
  });
  return list ? values : values[0];
}

function readString(bytes: Uint8Array): string | Uint8Array {
  return isUtf8(bytes) ? Buffer.from(bytes).toString() : Uint8Array.from(bytes);
}

/** A function is given as its name in the library. */
export function writeAttr({ kind, list }: AttrType, value: AttrValue): AttrProto {
  const write = (item: AttrValue): unknown => {
    if (kind === 'string') return typeof item === 'string' ? Buffer.from(item) : item;
    if (kind === 'int') return BigInt(item as number | bigint);
    if (kind === 'type') return writeDType(item as DType);
    if (kind === 'shape') return writeShape(item as Shape);
    if (kind === 'tensor') return writeTensor(item as Literal);
    return kind === 'func' ? create(NameAttrListSchema, { name: item as string }) : item;
  };
  const attr = create(AttrValueSchema);
  attr.value = list
    ? { case: 'list', value: create(AttrValue_ListValueSchema, { [FIELDS[kind]]: (value as AttrValue[]).map(write) }) }
    : ({ case: FIELDS[kind], value: write(value) } as AttrProto['value']);
  return attr;
}
