import { invalid } from '../../graph/errors.js';
import type { Graph } from '../../graph/graph.js';
import { checkOptions } from '../../graph/options.js';
import { writeSavedModel } from '../../graphdef/savedmodel/write.js';
import { currentEnvironment } from '../../tracing/environment.js';
import { describeValue } from '../../tracing/tree.js';
import { checkGraph } from '../compile.js';
import { type Format, formatNamed, formatOfPath, type TextFormat, unknownExtension } from './formats.js';

export interface SaveOptions {
  /** By default it follows the extension, and a name without one is a SavedModel's folder. */
  readonly format?: Format;
}

/**
 * Writes a graph as it is, without optimising it. Equal graphs give equal bytes, and a failure leaves the old file whole.
 * @example await save(layer.concrete(spec('float32', ['batch', 784])).graph, 'layer.onnx');
 */
export async function save(graph: Graph, path: string, options: SaveOptions = {}): Promise<void> {
  checkGraph('save', graph);
  if (typeof path !== 'string') throw invalid(`save takes a path, not ${describeValue(path)}`);
  const implied = formatOfPath(path);
  const { format = implied } = checkOptions('save', options, ['format']);
  if (format === undefined) throw unknownExtension(path);
  const row = formatNamed(format === 'graphdef' && implied === 'graphdef-text' ? implied : format);
  const { ops, filesystems } = currentEnvironment();
  const chunks = 'bytes' in row ? row.bytes(graph, ops) : Array.from(row.text(graph, ops), (text) => Buffer.from(text));
  await (format === 'savedmodel' ? writeSavedModel(filesystems, path, chunks) : filesystems.write(path, chunks));
}

/** What `save` would write: the text of a text format, and otherwise the bytes. For a SavedModel, its one file. */
export function serialize(graph: Graph, format: TextFormat): string;
export function serialize(graph: Graph, format: Exclude<Format, TextFormat>): Uint8Array;
export function serialize(graph: Graph, format: Format): string | Uint8Array;
export function serialize(graph: Graph, format: Format): string | Uint8Array {
  checkGraph('serialize', graph);
  const row = formatNamed(format);
  const { ops } = currentEnvironment();
  if ('text' in row) return [...row.text(graph, ops)].join('');
  const chunks = [...row.bytes(graph, ops)];
  return chunks.length === 1 ? chunks[0] : Buffer.concat(chunks);
}
