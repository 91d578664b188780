import { create, toBinary } from '@bufbuild/protobuf';
import { toText } from '@bufbuild/protobuf/txtpb';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { TracegraphError } from '../graph/errors.js';
import {
  type FunctionDef,
  FunctionDefSchema,
  type GraphDef,
  GraphDefSchema,
  type NodeDef,
  NodeDefSchema,
} from './generated/graph_pb.js';
import { TensorProtoSchema } from './generated/tensor_pb.js';

/** Tensors above this many bytes are not copied into the encoding, but left where they are as chunks of their own. */
const LARGEST_COPIED = 2 ** 16;
const LARGEST_MESSAGE = 2 ** 31 - 1;
/** As text, a byte takes up to four characters, and a string holds 2^29 of them. */
const LARGEST_AS_TEXT = 2 ** 26;
const NODES_PER_CHUNK = 1000;

export const totalLength = (chunks: readonly Uint8Array[]): number =>
  chunks.reduce((sum, { length }) => sum + length, 0);

/** The encoding of a field whose content is these chunks. */
export function delimited(field: number, chunks: readonly Uint8Array[]): Uint8Array[] {
  const length = totalLength(chunks);
  checkSize(
    length,
    LARGEST_MESSAGE,
    'a protocol buffer',
    'pass the weights as inputs, and keep them in a safetensors file',
  );
  return [new BinaryWriter().tag(field, WireType.LengthDelimited).uint32(length).finish(), ...chunks];
}

/** The binary form, in chunks, among which are the weights themselves. */
export function encodeGraphDef(message: GraphDef): Uint8Array[] {
  const functions = (message.library?.function ?? []).flatMap((definition) => delimited(1, encodeFunction(definition)));
  const chunks = [
    ...encodeNodes(1, message.node),
    ...(functions.length > 0 ? delimited(2, functions) : []),
    toBinary(GraphDefSchema, { ...message, node: [], library: undefined }),
  ];
  return delimited(1, chunks).slice(1);
}

export function encodeFunction(definition: FunctionDef): Uint8Array[] {
  return [toBinary(FunctionDefSchema, { ...definition, nodeDef: [] }), ...encodeNodes(3, definition.nodeDef)];
}

/** The text form, in chunks. */
export function* printGraphDef(message: GraphDef): Generator<string> {
  const nodes = [message.node, ...(message.library?.function ?? []).map(({ nodeDef }) => nodeDef)].flat();
  const weights = nodes.reduce((sum, node) => sum + (contentOf(node)?.length ?? 0), 0);
  checkSize(weights, LARGEST_AS_TEXT, 'the constants of a text GraphDef', 'save it in binary, as .pb');
  const empty = create(GraphDefSchema);
  for (let i = 0; i < message.node.length; i += NODES_PER_CHUNK) {
    yield toText(GraphDefSchema, { ...empty, node: message.node.slice(i, i + NODES_PER_CHUNK) });
  }
  yield toText(GraphDefSchema, { ...message, node: [] });
}

function checkSize(bytes: number, most: number, what: string, hint: string): void {
  if (bytes <= most) return;
  throw new TracegraphError('RESOURCE_EXHAUSTED', `${what} can hold ${most} bytes, but this graph needs ${bytes}`, {
    hint,
  });
}

function contentOf({ attr }: NodeDef): Uint8Array | undefined {
  return attr.value?.value.case === 'tensor' ? attr.value.value.value.tensorContent : undefined;
}

function encodeNodes(field: number, nodes: readonly NodeDef[]): Uint8Array[] {
  const chunks: Uint8Array[] = [];
  const writer = new BinaryWriter();
  for (const node of nodes) {
    const held = node.attr.value?.value;
    if (held?.case !== 'tensor' || held.value.tensorContent.length <= LARGEST_COPIED) {
      writer.tag(field, WireType.LengthDelimited).bytes(toBinary(NodeDefSchema, node));
      continue;
    }
    const { value: _, ...attr } = node.attr;
    const header = toBinary(TensorProtoSchema, { ...held.value, tensorContent: new Uint8Array() });
    const tensor = delimited(8, [header, ...delimited(4, [held.value.tensorContent])]);
    const entry = delimited(5, [...delimited(1, [Buffer.from('value')]), ...delimited(2, tensor)]);
    chunks.push(writer.finish(), ...delimited(field, [toBinary(NodeDefSchema, { ...node, attr }), ...entry]));
  }
  return [...chunks, writer.finish()];
}
