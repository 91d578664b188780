import * as path from 'node:path';
import { fileError } from './failures.js';

const SCHEME = /^([a-z][a-z0-9+.-]*):\/\//i;

/** In lower case, and empty for a local path. */
export function schemeOf(uri: string): string {
  return SCHEME.exec(uri)?.[1].toLowerCase() ?? '';
}

/** These schemes escape their paths and may carry a query. In all others a name is plain text. */
function isUrl(uri: string): boolean {
  return ['http', 'https', 'file'].includes(schemeOf(uri));
}

export function parseUrl(uri: string): URL {
  if (!URL.canParse(uri)) throw fileError('INVALID_ARGUMENT', uri, 'is not a valid URL');
  return new URL(uri);
}

/**
 * The entry `names` below `directory`. Names often come out of a model file, so each stays text, and one that would
 * lead anywhere else is refused.
 */
export function joinPath(directory: string, ...names: string[]): string {
  const name = names.join('/');
  if (schemeOf(name) || /^[/\\]/.test(name) || name.split(/[/\\]/).includes('..')) {
    throw fileError('PERMISSION_DENIED', directory, `${JSON.stringify(name)} leads outside this directory`);
  }
  const segments = name.split('/').filter((segment) => segment !== '.');
  return segments.reduce(childOf, directory);
}

/** The entry that a directory lists under this name. */
export function childOf(directory: string, name: string): string {
  if (!schemeOf(directory)) return path.join(directory, name);
  const below = (parent: string, child: string) => (parent.endsWith('/') ? parent : `${parent}/`) + child;
  if (!isUrl(directory)) return below(directory, name);
  const url = parseUrl(directory);
  url.pathname = below(url.pathname, encodeURIComponent(name));
  return url.href;
}

/** The directory that holds `uri`. A root is its own parent. */
export function parentOf(uri: string): string {
  if (!schemeOf(uri)) return path.dirname(uri);
  if (!isUrl(uri)) {
    const start = uri.indexOf('://') + 3;
    return uri.slice(0, start) + uri.slice(start).replace(/\/*[^/]*\/*$/, '');
  }
  const url = parseUrl(uri);
  url.pathname = path.posix.dirname(url.pathname);
  return url.href;
}

/** The last name in `uri`, without a URL's query. */
export function baseName(uri: string): string {
  return path.basename(isUrl(uri) ? parseUrl(uri).pathname : uri);
}
