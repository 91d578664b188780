import type { DType } from '../graph/dtype.js';
import { unimplemented } from '../graph/errors.js';
import { isKnown, type TensorType } from '../graph/shape.js';
import type { Operation, Wire } from './ir.js';

const ELEMENT_TYPES: Readonly<Record<Exclude<DType, 'unknown'>, string>> = {
  float16: 'f16',
  bfloat16: 'bf16',
  float32: 'f32',
  float64: 'f64',
  int8: 'i8',
  int16: 'i16',
  int32: 'i32',
  int64: 'i64',
  uint8: 'ui8',
  uint16: 'ui16',
  uint32: 'ui32',
  uint64: 'ui64',
  bool: 'i1',
  complex64: 'complex<f32>',
  complex128: 'complex<f64>',
  string: '!tf_type.string',
  qint8: '!tf_type.qint8',
  quint8: '!tf_type.quint8',
  qint16: '!tf_type.qint16',
  quint16: '!tf_type.quint16',
  qint32: '!tf_type.qint32',
  resource: '!tf_type.resource',
  variant: '!tf_type.variant',
};

export function elementType(dtype: DType): string {
  if (dtype === 'unknown') throw unimplemented('MLIR needs the dtype of every tensor, and one is not known');
  return ELEMENT_TYPES[dtype];
}

export function tensorType({ dtype, shape }: TensorType): string {
  const sizes = shape?.map((dim) => (isKnown(dim) ? `${dim}x` : '?x')).join('') ?? '*x';
  return `tensor<${sizes}${elementType(dtype)}>`;
}

export const typesOf = (wires: readonly Wire[]): string => wires.map(({ type }) => type).join(', ');

export function functionType({ operands, results }: Operation): string {
  return `(${typesOf(operands)}) -> ${results.length === 1 ? results[0].type : `(${typesOf(results)})`}`;
}

/** A string literal, in which each byte that is not printable ASCII is two hex digits. */
export function quoted(text: string | Uint8Array): string {
  const spell = (byte: string): string => (byte === '\\' ? '\\\\' : `\\${hexDigits(byte.charCodeAt(0), 2)}`);
  return `"${Buffer.from(text)
    .toString('latin1')
    .replace(/[^ -~]|["\\]/g, spell)}"`;
}

export const hexDigits = (bits: number | bigint, count: number): string =>
  bits.toString(16).toUpperCase().padStart(count, '0');

/** The name of an attribute or a symbol, which is quoted unless it is an identifier. */
export const keyword = (name: string): string => (/^[A-Za-z_][\w$.]*$/.test(name) ? name : quoted(name));

export const symbol = (name: string): string => `@${keyword(name)}`;

/** The nearest name that a value may have. Unlike a symbol, it cannot be quoted. */
export function valueName(hint: string): string {
  if (/^[A-Za-z_][\w.]*$/.test(hint)) return hint;
  const plain = hint
    .normalize('NFD')
    .replace(/\p{M}|:0$/gu, '')
    .replace(/[^\w.]/g, '_');
  return /^[A-Za-z_]/.test(plain) ? plain : `_${plain}`;
}

export const list = (items: readonly (string | number)[]): string => `[${items.join(', ')}]`;

export const i64 = (value: number | bigint): string => `${value} : i64`;

export const i64Array = (values: readonly number[]): string =>
  values.length === 0 ? 'array<i64>' : `array<i64: ${values.join(', ')}>`;
