import { type Format, save, serialize, summarize } from '../../src/index.js';
import { UsageError } from '../failures.js';
import { writing } from '../interrupts.js';
import { optimized } from '../optimize.js';
import { openTyped, type SourceOptions } from '../source.js';
import { counted, emit, formatBytes, note, progress, warn } from '../terminal.js';

interface ExportOptions extends SourceOptions {
  readonly out: string;
  readonly format?: Format;
  readonly optimize: boolean;
}

export default async function exportGraph(path: string, options: ExportOptions): Promise<void> {
  const { out, format } = options;
  if (out === '-' && !format) throw new UsageError('-o - needs a --format');
  if (out === '-' && process.stdout.isTTY) {
    throw new UsageError('-o - is for a pipe, but stdout is a terminal', 'to read the graph, use tracegraph dump');
  }
  const source = await openTyped(path, options);
  const graph = options.optimize ? optimized(source.graph) : source.graph;
  if (out === '-' && format) return emit(serialize(graph, format));
  progress(`writing ${out}`);
  await writing(() => save(graph, out, { format }));
  const { nodes, weights, unsupported } = summarize(graph);
  if (unsupported.length > 0)
    warn(`these ops are not supported, and were copied as they are: ${unsupported.join(', ')}`);
  note(`wrote ${out}: ${counted(nodes, 'node')}, ${formatBytes(weights.bytes)} of weights`);
}
