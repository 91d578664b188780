import { type ComputeDType, isComputable } from '../graph/dtype.js';
import { explaining, invalid, unimplemented } from '../graph/errors.js';
import { Literal } from '../graph/literal.js';
import { asBuffer, damaged, storedLiteral } from './bytes.js';

export interface Safetensors {
  readonly tensors: ReadonlyMap<string, Literal>;
  readonly metadata: Readonly<Record<string, string>>;
}

interface Entry {
  readonly dtype: string;
  readonly shape: readonly number[];
  readonly data_offsets: readonly number[];
}

const METADATA = '__metadata__';
const HEADER_START = 8;
/** The format's own limit. */
const LONGEST_HEADER = 100_000_000;

const TYPE_CODES: Record<ComputeDType, string> = {
  float16: 'F16',
  float32: 'F32',
  float64: 'F64',
  int8: 'I8',
  int16: 'I16',
  int32: 'I32',
  int64: 'I64',
  uint8: 'U8',
  uint16: 'U16',
  uint32: 'U32',
  uint64: 'U64',
  bool: 'BOOL',
  complex64: 'C64',
};

export function encodeSafetensors({ tensors, metadata }: Safetensors): Uint8Array[] {
  if (tensors.has(METADATA)) throw invalid(`safetensors keeps the name ${METADATA} for itself`);
  // Widest first, so that every tensor is aligned for readers that map the file.
  const ordered = [...tensors].sort(([, a], [, b]) => b.data.BYTES_PER_ELEMENT - a.data.BYTES_PER_ELEMENT);
  let end = 0;
  const entries = ordered.map(([name, { dtype, shape, bytes }]): [string, Entry] => {
    if (!isComputable(dtype)) throw unimplemented(`${name} is a ${dtype} tensor, which cannot be saved`);
    end += bytes.length;
    return [name, { dtype: TYPE_CODES[dtype], shape, data_offsets: [end - bytes.length, end] }];
  });
  const json = JSON.stringify({ [METADATA]: metadata, ...Object.fromEntries(entries) });
  const length = Math.ceil(Buffer.byteLength(json) / 8) * 8;
  if (length > LONGEST_HEADER) throw invalid(`the names and metadata take more than ${LONGEST_HEADER} bytes`);
  const header = Buffer.alloc(HEADER_START + length, ' ');
  header.writeBigUInt64LE(BigInt(length));
  header.write(json, HEADER_START);
  return [header, ...ordered.map(([, { bytes }]) => bytes)];
}

export function decodeSafetensors(bytes: Uint8Array): Safetensors {
  const { header, data } = splitFile(asBuffer(bytes));
  const { [METADATA]: given, ...rest } = header;
  const metadata = given ?? {};
  if (!isMetadata(metadata)) throw damaged('its metadata is not an object of strings');
  const entries = Object.entries(rest).map(([name, entry]) => [name, checkEntry(name, entry)] as const);
  checkCoverage(entries, data.length);
  const tensors = entries.map(
    ([name, entry]) => [name, explaining(`tensor ${JSON.stringify(name)}`, () => decodeTensor(entry, data))] as const,
  );
  return { tensors: new Map(tensors), metadata };
}

export function isMetadata(value: unknown): value is Record<string, string> {
  return (
    Object.prototype.toString.call(value) === '[object Object]' &&
    Object.values(value as object).every((each) => typeof each === 'string')
  );
}

function splitFile(file: Buffer): { header: Record<string, unknown>; data: Uint8Array } {
  if (file.length <= HEADER_START) throw damaged('it ends before its header');
  if (file.toString('latin1', HEADER_START, HEADER_START + 1) !== '{') throw invalid('is not a safetensors file');
  const end = HEADER_START + Number(file.readBigUInt64LE());
  if (end > file.length) throw damaged('it ends inside its header');
  if (end > HEADER_START + LONGEST_HEADER) throw damaged(`its header is longer than ${LONGEST_HEADER} bytes`);
  try {
    return { header: JSON.parse(file.toString('utf8', HEADER_START, end)), data: file.subarray(end) };
  } catch {
    throw damaged('its header is not JSON');
  }
}

function checkEntry(name: string, entry: unknown): Entry {
  const { dtype, shape, data_offsets } = Object(entry);
  const areSizes = (list: unknown) => Array.isArray(list) && list.every((n) => Number.isSafeInteger(n) && n >= 0);
  if (typeof dtype === 'string' && areSizes(shape) && areSizes(data_offsets) && data_offsets.length === 2) {
    return { dtype, shape, data_offsets };
  }
  throw damaged(`tensor ${JSON.stringify(name)} needs a dtype, a shape and two data_offsets`);
}

/** The tensors must tile the data, which also keeps a small file from asking for much memory. */
function checkCoverage(entries: readonly (readonly [string, Entry])[], length: number): void {
  const spans = entries.map(([name, { data_offsets }]) => ({ name, start: data_offsets[0], end: data_offsets[1] }));
  let covered = 0;
  for (const { name, start, end } of spans.sort((a, b) => a.start - b.start || a.end - b.end)) {
    if (start !== covered || end < start) throw damaged(`tensor ${JSON.stringify(name)} overlaps or follows a gap`);
    if (end > length) throw damaged(`it ends inside tensor ${JSON.stringify(name)}`);
    covered = end;
  }
  if (covered < length) throw damaged(`${length - covered} bytes follow its last tensor`);
}

function decodeTensor({ dtype: code, shape, data_offsets }: Entry, data: Uint8Array): Literal {
  const bytes = data.subarray(...data_offsets);
  if (code === 'BF16') {
    // A bfloat16 is the upper half of a float32, so widening is exact.
    const bits = Uint32Array.from(storedLiteral(bytes, 'uint16', shape).data as Uint16Array, (half) => half << 16);
    return new Literal('float32', shape, new Float32Array(bits.buffer));
  }
  const dtype = (Object.keys(TYPE_CODES) as ComputeDType[]).find((each) => TYPE_CODES[each] === code);
  if (!dtype) throw unimplemented(`has the dtype ${JSON.stringify(code)}, which is not supported`);
  return storedLiteral(bytes, dtype, shape);
}
