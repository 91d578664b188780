import { invalid } from '../graph/errors.js';

type Token = '*' | ((character: string) => boolean);

const TOKEN = /\\.|\[\^?(?:\\.|[^\]\\])+\]|./gsu;
const MEMBER = /\\?(.)(?:-\\?(.))?/gsu;

export const hasWildcards = (pattern: string): boolean => /[*?[\\]/.test(pattern);

/** A test of one whole name against a pattern of `*`, `?`, `[a-z]`, `[^a]` and `\` escapes. */
export function nameMatcher(pattern: string): (name: string) => boolean {
  const tokens = (pattern.match(TOKEN) ?? []).map((text) => parseToken(text, pattern));
  return (name) => {
    const characters = [...name];
    // Whether the tokens so far match the first i characters. Unlike a regular expression, this never backtracks.
    let matched = [true, ...characters.map(() => false)];
    for (const token of tokens) {
      const first = matched.indexOf(true);
      if (first < 0) return false;
      matched = matched.map((_, i, before) =>
        token === '*' ? i >= first : i > 0 && before[i - 1] && token(characters[i - 1]),
      );
    }
    return matched[characters.length];
  };
}

function parseToken(text: string, pattern: string): Token {
  if (text === '*') return text;
  if (text === '?') return () => true;
  if (text === '[' || text === '\\') throw invalid(`the pattern ${JSON.stringify(pattern)} has an unfinished ${text}`);
  if (!text.startsWith('[')) return (character) => character === text.replace(/^\\/, '');
  const isNegated = text[1] === '^';
  const ranges = [...text.slice(isNegated ? 2 : 1, -1).matchAll(MEMBER)];
  return (character) => isNegated !== ranges.some(([, low, high = low]) => low <= character && character <= high);
}
