import { invalid } from '../graph/errors.js';
import type { Graph } from '../graph/graph.js';

/** Functions by name. Adding one again is counted, so that each owner can remove its own. */
export class FunctionLibrary {
  readonly #entries = new Map<string, { readonly graph: Graph; count: number }>();

  get(name: string): Graph | undefined {
    return this.#entries.get(name)?.graph;
  }

  add(graph: Graph): void {
    const entry = this.#entries.get(graph.name) ?? { graph, count: 0 };
    if (entry.graph !== graph && String(entry.graph) !== String(graph)) {
      throw invalid(`a different function is already registered as ${JSON.stringify(graph.name)}`);
    }
    entry.count++;
    this.#entries.set(graph.name, entry);
  }

  remove(name: string): void {
    const entry = this.#entries.get(name);
    if (!entry) throw invalid(`no function is registered as ${JSON.stringify(name)}`);
    if (--entry.count === 0) this.#entries.delete(name);
  }
}
