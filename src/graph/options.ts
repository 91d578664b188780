import { invalid } from './errors.js';
import { didYouMean } from './suggest.js';

/** Returns a caller's options once it is sure that each is among `known`, so that a typo is never ignored. */
export function checkOptions<T extends object>(caller: string, options: T, known: readonly (keyof T & string)[]): T {
  const names: readonly string[] = known;
  if (typeof options !== 'object' || options === null || Symbol.iterator in options) {
    throw invalid(`${caller} takes its options as an object, such as { ${names[0]}: … }`, {
      hint: names.length > 1 ? `its options are ${names.join(', ')}` : undefined,
    });
  }
  for (const name in options) {
    if (names.includes(name)) continue;
    throw invalid(`${caller} has no option ${JSON.stringify(name)}`, {
      hint: didYouMean(name, names) ?? `its options are ${names.join(', ')}`,
    });
  }
  return options;
}

/** Throws unless an option, if it is given, is a whole number in this range. */
export function checkCount(option: string, value: number | undefined, lowest: number, highest: number): void {
  if (value === undefined || (Number.isInteger(value) && value >= lowest && value <= highest)) return;
  throw invalid(`${option} takes a whole number from ${lowest} to ${highest}, not ${String(value)}`);
}
