/** A hint that names the candidate closest to a mistyped word, if any is close. */
export function didYouMean(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined;
  let least = Math.min(4, Math.ceil(word.length / 3) + 1);
  for (const candidate of candidates) {
    if (Math.abs(candidate.length - word.length) >= least) continue;
    const distance = editDistance(word.toLowerCase(), candidate.toLowerCase());
    if (distance < least) [best, least] = [candidate, distance];
  }
  return best === undefined ? undefined : `did you mean ${JSON.stringify(best)}?`;
}

/** A hint that lists all that would do, after the closest of them if one is close. */
export function choices(plural: string, word: string, candidates: readonly string[]): string {
  return [didYouMean(String(word), candidates), `the ${plural} are ${candidates.join(', ')}`].filter(Boolean).join(' ');
}

/** Two neighbours that are swapped count as one edit. */
function editDistance(a: string, b: string): number {
  let earlier: number[] = [];
  let previous = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const row = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const swapped = a[i] === b[j - 1] && a[i - 1] === b[j] ? earlier[j - 1] + 1 : Number.POSITIVE_INFINITY;
      row.push(Math.min(row[j] + 1, previous[j + 1] + 1, previous[j] + (a[i] === b[j] ? 0 : 1), swapped));
    }
    [earlier, previous] = [previous, row];
  }
  return previous[b.length];
}
