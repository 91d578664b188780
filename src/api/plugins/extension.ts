import { type StatusCode, TracegraphError } from '../../graph/errors.js';
import { didYouMean } from '../../graph/suggest.js';
import type { Environment } from '../../tracing/environment.js';
import { describeValue } from '../../tracing/tree.js';

/** What one field of a plugin changes in an environment. It throws if a name is taken there. */
export type Extension = (environment: Environment) => Partial<Environment>;

/** Checks and copies one field of a plugin, so that later edits to it have no effect. */
export type ExtensionPoint = (given: unknown, plugin: PluginReader) => Extension;

/** What a member of a table must be. A `?` lets it be left out. */
type Kind = `${'string' | 'number' | 'boolean' | 'function' | 'array' | 'object'}${'' | '?'}`;

const kindOf = (value: unknown): string => (Array.isArray(value) ? 'array' : value === null ? 'null' : typeof value);
const article = (kind: string): string => (/^[ao]/.test(kind) ? `an ${kind}` : `a ${kind}`);

/** Reads the tables of one plugin. Its errors name the plugin and the field. */
export class PluginReader {
  constructor(
    readonly name: string,
    /** It was written for a later version, so it may hold members that this one does not know. */
    readonly isNewer: boolean,
    /** A pass of its that fails is an error, not a warning. */
    readonly isStrict: boolean,
    /** The names that it may take over. */
    readonly overrides: readonly string[],
  ) {}

  fault(field: string, problem: string, code: StatusCode = 'FAILED_PRECONDITION', hint?: string): TracegraphError {
    return new TracegraphError(code, `plugin ${JSON.stringify(this.name)}: ${field} ${problem}`, { hint });
  }

  expect<T>(field: string, value: unknown, kind: Kind): T {
    const wanted = kind.replace('?', '');
    if ((kindOf(value) === wanted && value !== '') || (value === undefined && kind !== wanted)) return value as T;
    const problem = value === undefined ? 'is missing' : `is ${describeValue(value)}`;
    throw this.fault(field, `${problem}, but must be ${article(wanted)}`);
  }

  /** A copy of the members that we know, with its functions bound to the original. */
  table<T>(field: string, given: unknown, members: Readonly<Record<keyof T, Kind>>): T {
    const source = this.expect<Record<string, unknown>>(field, given, 'object');
    const entries = Object.entries<Kind>(members).flatMap(([key, kind]) => {
      const value = this.expect(`${field}.${key}`, source[key], kind);
      return value === undefined ? [] : [[key, typeof value === 'function' ? value.bind(source) : value]];
    });
    return Object.fromEntries(entries);
  }

  /** Refuses a misspelt member. A newer plugin's unknown members are dropped. */
  refuseStrangers(prefix: string, given: object, known: readonly string[]): void {
    const stranger = Object.keys(given).find((key) => !known.includes(key));
    if (stranger === undefined || this.isNewer) return;
    const hint = didYouMean(stranger, known) ?? `the fields are ${known.join(', ')}`;
    throw this.fault(prefix + stranger, 'is not a known field', 'FAILED_PRECONDITION', hint);
  }

  taken(field: string, name: string, hint?: string): TracegraphError {
    return this.fault(field, `has the name ${JSON.stringify(name)}, which is taken`, 'ALREADY_EXISTS', hint);
  }
}
