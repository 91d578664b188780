import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import type { Jiti } from 'jiti';

/**
 * Makes stacks, and with them the locations of nodes, point into the user's files as they were written. Node.js does
 * that only for the modules that it loads itself.
 */
export function mapStacks(loader: Jiti): void {
  const maps = new Map<string, SourceMap | undefined>();
  const describe = (site: NodeJS.CallSite): string => {
    const file = site.getFileName() ?? '';
    if (!maps.has(file) && isTranspiled(file, loader)) maps.set(file, undefined).set(file, sourceMapOf(file, loader));
    const [line, column] = [site.getLineNumber() ?? 1, site.getColumnNumber() ?? 1];
    const entry = maps.get(file)?.findEntry(line - 1, column - 1);
    if (!entry || !('originalLine' in entry)) return String(site);
    return `${site.getFunctionName() ?? '<anonymous>'} (${file}:${entry.originalLine + 1}:${entry.originalColumn + 1})`;
  };
  Error.prepareStackTrace = (error, sites) =>
    [Error.prototype.toString.call(error), ...sites.map(describe)].join('\n    at ');
}

/** Of the modules in the cache, those of Node.js's own making have the `require` that they inherit. */
const isTranspiled = (file: string, { cache }: Jiti): boolean => Object.hasOwn(cache[file] ?? {}, 'require');

function sourceMapOf(filename: string, loader: Jiti): SourceMap | undefined {
  const source = new TextDecoder().decode(readFileSync(filename));
  const code = loader.transform({ filename, source, ts: /\.[cm]?ts$/i.test(filename), async: true });
  const [, encoded] = /\n\/\/# sourceMappingURL=data:.*base64,([\w+/=]+)/.exec(code) ?? [];
  return encoded ? new SourceMap(JSON.parse(Buffer.from(encoded, 'base64').toString())) : undefined;
}
