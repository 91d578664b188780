/** Hands out names, each once, by numbering those that are asked for again. */
export class Names {
  /** For each name that is taken, the next number to try after it. */
  readonly #next = new Map<string, number>();

  constructor(taken: Iterable<string> = []) {
    for (const name of taken) this.#next.set(name, 1);
  }

  has(name: string): boolean {
    return this.#next.has(name);
  }

  claim(wanted: string): string {
    let name = wanted;
    let suffix = this.#next.get(wanted);
    if (suffix !== undefined) {
      do name = `${wanted}_${suffix++}`;
      while (this.#next.has(name));
      this.#next.set(wanted, suffix);
    }
    this.#next.set(name, 1);
    return name;
  }
}

/** The names that a graph's outputs have in a file, where inputs and outputs share one namespace. */
export function fileOutputNames(inputs: readonly string[], outputs: readonly string[]): string[] {
  const names = new Names([...inputs, ...outputs]);
  const clashing = new Set(inputs);
  return outputs.map((name) => (clashing.has(name) ? names.claim(`${name}_out`) : name));
}
