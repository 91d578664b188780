import { describeChange, type Outline } from '../items.js';

/** The items that have every word of the query in their name, op, types, source line or passes. Exact names come first. */
export function search({ items, origins }: Outline, query: string): number[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return [];
  const matches = [...items.keys()].filter((id) => {
    const { kind, name, title, types, origin = -1, changes = [] } = items[id];
    const text = [name, title, ...types, origins[origin]?.place, ...changes.map(describeChange)]
      .join(' ')
      .toLowerCase();
    return kind !== 'run' && words.every((word) => text.includes(word));
  });
  const isExact = (id: number): number => Number(items[id].name.toLowerCase() === words.join(' '));
  return matches.sort((a, b) => isExact(b) - isExact(a));
}
