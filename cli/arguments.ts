import { type DType, type Spec, spec } from '../src/index.js';
import { UsageError } from './failures.js';

/** Arguments of the form `name=text`, by name and in order. A bare name has no text. */
export function parseBindings(flag: string, args: readonly string[] = []): Map<string, string | undefined> {
  const bindings = new Map<string, string | undefined>();
  for (const argument of args) {
    const [, name, text] = /^([^=]*)(?:=(.*))?$/s.exec(argument) as string[];
    if (!name || text === '') throw new UsageError(`${flag} ${argument} lacks a ${name ? 'value' : 'name'}`);
    if (bindings.has(name)) throw new UsageError(`${flag} ${name} is given twice`);
    bindings.set(name, text);
  }
  return bindings;
}

/** A type as the debug string prints it: `float32[batch,784]`, `int32[]`, `bool[?]`, or `float32[*]` for any rank. */
export function parseType(text: string): Spec {
  const [, dtype, list] = /^\s*(\w+)\s*\[(.*)\]\s*$/.exec(text) ?? [];
  const refuse = (): never => {
    throw new UsageError(`${text} is not a type`, "write one as 'float32[batch,784]', or 'int32[]' for a scalar");
  };
  const parseSize = (size: string): number | string | null => {
    if (/^\d+$/.test(size)) return Number(size);
    if (/^(\?|-1|null|None)$/.test(size)) return null;
    return /^[\p{L}_][\p{L}\d_]*$/u.test(size) ? size : refuse();
  };
  const sizes = (list ?? refuse()).trim();
  return spec(dtype as DType, sizes === '*' ? null : sizes ? sizes.split(/\s*,\s*/).map(parseSize) : []);
}

export function formatType({ dtype, shape }: Spec): string {
  return `${dtype}[${shape?.map((size) => size ?? '?').join(',') ?? '*'}]`;
}

export function parseLimits(args: readonly string[] | undefined): Record<string, number> {
  const entries = [...parseBindings('--limit', args)].map(([name, text]) => {
    if (Number(text) >= 0) return [name, Number(text)];
    throw new UsageError(`--limit ${name} needs a number`, 'write it as --limit nodes=1e7');
  });
  return Object.fromEntries(entries);
}
