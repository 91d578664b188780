import { create } from '@bufbuild/protobuf';
import type { DType } from '../graph/dtype.js';
import { invalid, unimplemented } from '../graph/errors.js';
import { checkShape, isKnown, type Shape } from '../graph/shape.js';
import { DataType, type TensorShapeProto, TensorShapeProtoSchema } from './generated/tensor_pb.js';

const DATA_TYPES: Readonly<Record<Exclude<DType, 'unknown'>, DataType>> = {
  float16: DataType.DT_HALF,
  float32: DataType.DT_FLOAT,
  float64: DataType.DT_DOUBLE,
  int8: DataType.DT_INT8,
  int16: DataType.DT_INT16,
  int32: DataType.DT_INT32,
  int64: DataType.DT_INT64,
  uint8: DataType.DT_UINT8,
  uint16: DataType.DT_UINT16,
  uint32: DataType.DT_UINT32,
  uint64: DataType.DT_UINT64,
  bool: DataType.DT_BOOL,
  complex64: DataType.DT_COMPLEX64,
  string: DataType.DT_STRING,
  bfloat16: DataType.DT_BFLOAT16,
  complex128: DataType.DT_COMPLEX128,
  qint8: DataType.DT_QINT8,
  quint8: DataType.DT_QUINT8,
  qint16: DataType.DT_QINT16,
  quint16: DataType.DT_QUINT16,
  qint32: DataType.DT_QINT32,
  resource: DataType.DT_RESOURCE,
  variant: DataType.DT_VARIANT,
};

const DTYPES = new Map(Object.entries(DATA_TYPES).map(([dtype, type]) => [type, dtype as DType]));
const REFERENCE_OFFSET = DataType.DT_FLOAT_REF - DataType.DT_FLOAT;

/** A dtype that has no name here, such as a float of 8 bits, is `unknown`. */
export function readDType(type: DataType): DType {
  return DTYPES.get(type) ?? DTYPES.get(type - REFERENCE_OFFSET) ?? 'unknown';
}

export function writeDType(dtype: DType): DataType {
  if (dtype !== 'unknown') return DATA_TYPES[dtype];
  throw unimplemented('the dtype of a tensor that an unsupported op makes is not known, so it cannot be written');
}

export function readShape(shape: TensorShapeProto | undefined): Shape {
  if (shape?.unknownRank) return null;
  const dims = (shape?.dim ?? []).map(({ size }) => {
    if (size < -1n) throw invalid(`${size} is not a size`);
    return size === -1n ? null : Number(size);
  });
  return checkShape(dims);
}

/** A symbolic size is written as an unknown one. */
export function writeShape(shape: Shape): TensorShapeProto {
  const dim = shape?.map((size) => ({ size: BigInt(isKnown(size) ? size : -1) }));
  return create(TensorShapeProtoSchema, dim ? { dim } : { unknownRank: true });
}
