import { type Graph, hasRuntime, type OptimizeOptions, optimize } from '../src/index.js';
import { counted, progress, warn } from './terminal.js';

/** Runs all passes, and says so if the result falls short of what another machine would give. */
export function optimized(graph: Graph, options?: OptimizeOptions): Graph {
  progress(`optimising ${counted(graph.nodes.length, 'node')}`);
  if (!hasRuntime()) warn('ONNX Runtime is not installed, so constants are left unfolded');
  return optimize(graph, options);
}
