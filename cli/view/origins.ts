import { existsSync, readFileSync } from 'node:fs';
import { relative } from 'node:path';
import type { Location } from '../../src/index.js';
import type { Origin } from './items.js';

/** Lists each location once, with the text of its line. */
export class Origins {
  readonly list: Origin[] = [];
  readonly #indices = new Map<Location, number>();
  readonly #files = new Map<string, readonly string[]>();

  indexOf(location: Location): number {
    const index = this.#indices.get(location) ?? this.list.push(this.#describe(location)) - 1;
    this.#indices.set(location, index);
    return index;
  }

  #describe(location: Location): Origin {
    if ('node' in location) return { place: location.node };
    const { file, line } = location;
    const lines = this.#files.get(file) ?? (existsSync(file) ? readFileSync(file, 'utf8').split('\n') : []);
    this.#files.set(file, lines);
    return { place: `${relative('.', file)}:${line}`, code: lines[line - 1]?.trim().slice(0, 300) ?? '' };
  }
}
