import { invalid } from '../../graph/errors.js';
import type { Graph } from '../../graph/graph.js';
import type { OpTable } from '../../graph/op.js';
import { didYouMean } from '../../graph/suggest.js';
import { encodeGraphDef, printGraphDef } from '../../graphdef/encode.js';
import { encodeSavedModel, SAVED_MODEL_FILE } from '../../graphdef/savedmodel/write.js';
import { writeGraph } from '../../graphdef/write/graph.js';
import { writeOnnx } from '../../onnx/lower.js';

/** A format's content comes in chunks, so that weights go to a file from where they are. */
export type FormatRow = { readonly extension: string } & (
  | { bytes(graph: Graph, ops: OpTable): Iterable<Uint8Array> }
  | { text(graph: Graph, ops: OpTable): Iterable<string> }
);

export const formats = {
  graphdef: { extension: '.pb', bytes: (graph, ops) => encodeGraphDef(writeGraph(graph, ops).message) },
  'graphdef-text': { extension: '.pbtxt', text: (graph, ops) => printGraphDef(writeGraph(graph, ops).message) },
  savedmodel: { extension: `/${SAVED_MODEL_FILE}`, bytes: encodeSavedModel },
  onnx: { extension: '.onnx', bytes: (graph, ops) => [writeOnnx(graph, ops)] },
} as const satisfies Record<string, FormatRow>;

export type Format = keyof typeof formats;
export type TextFormat = { [F in Format]: (typeof formats)[F] extends { text: unknown } ? F : never }[Format];

const NAMES = Object.keys(formats) as Format[];

export function formatNamed(name: Format): FormatRow {
  if (NAMES.includes(name)) return formats[name];
  throw invalid(`there is no format named ${JSON.stringify(name)}`, {
    hint: didYouMean(String(name), NAMES) ?? `the formats are ${NAMES.join(', ')}`,
  });
}

/** The format with the longest extension that a path ends in, whatever its letter case. A folder is a SavedModel. */
export function formatOfPath(path: string): Format | undefined {
  if (/(^|[/\\])([^./\\]*|saved_model\.pb)$/.test(path)) return 'savedmodel';
  const matches = NAMES.filter((name) => path.toLowerCase().endsWith(formats[name].extension));
  return matches.sort((a, b) => formats[b].extension.length - formats[a].extension.length)[0];
}

export function unknownExtension(path: string): Error {
  const extensions = NAMES.map((name) => formats[name].extension).join(', ');
  return invalid(`the name ${JSON.stringify(path)} does not say which format to write`, {
    hint: `end it in one of ${extensions}, or choose a format: ${NAMES.join(', ')}`,
  });
}
