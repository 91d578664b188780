import { invalid } from '../graph/errors.js';
import type { Graph } from '../graph/graph.js';
import { choices } from '../graph/suggest.js';

/** Every engine traces into the one IR. It picks the format to serialise to, and the one to dump if not the debug string. */
export const engines = {
  graphdef: { format: 'graphdef', dump: undefined },
  mlir: { format: 'mlir-tf', dump: 'mlir-tf' },
} as const;

export type Engine = keyof typeof engines;

const NAMES = Object.keys(engines).sort();
const tracedBy = new WeakMap<Graph, Engine>();
let current: Engine = 'graphdef';

/** The engine of this name; without one, that of the traces that start now. */
export function findEngine(name: Engine = current): Engine {
  if (NAMES.includes(name)) return name;
  throw invalid(`there is no tracing engine named ${JSON.stringify(name)}`, { hint: choices('engines', name, NAMES) });
}

/**
 * Chooses the engine of later traces, and returns the one that it replaces. At first it is `graphdef`.
 * @example setTracingEngine('mlir'); serialize(trace(f).concrete(x).graph); // the tf dialect
 */
export function setTracingEngine(name: Engine): Engine {
  const previous = current;
  current = findEngine(name ?? null);
  return previous;
}

/** The engine that traced a graph. For one that was loaded, it is `graphdef`. */
export function engineOf(graph: Graph): Engine {
  return tracedBy.get(graph) ?? 'graphdef';
}

export function withEngine(graph: Graph, engine: Engine): Graph {
  tracedBy.set(graph, engine);
  return graph;
}
