import type { IncomingHttpHeaders } from 'node:http';
import { CRC32C } from '@google-cloud/storage';

// Cloud Storage's JSON API, as its reference describes it, for the one bucket `b`.

export interface Request {
  readonly method: string;
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

export interface Reply {
  readonly status: number;
  readonly body?: Buffer | object;
  readonly headers?: Record<string, string>;
}

export const failure = (status: number, message = 'refused'): Reply => ({
  status,
  body: { error: { code: status, message, errors: [{ message }] } },
});

const ROUTES = [
  ['startUpload', /^POST \/upload\/storage\/v1\/b\/([^/]+)\/o$/],
  ['upload', /^PUT \/sessions\/(b)\/(\d+)$/],
  ['list', /^GET \/storage\/v1\/b\/([^/]+)\/o$/],
  ['download', /^GET \/storage\/v1\/b\/([^/]+)\/o\/([^/]+) media$/],
  ['metadata', /^GET \/storage\/v1\/b\/([^/]+)\/o\/([^/]+)$/],
  ['delete', /^DELETE \/storage\/v1\/b\/([^/]+)\/o\/([^/]+)$/],
  ['compose', /^POST \/storage\/v1\/b\/([^/]+)\/o\/([^/]+)\/compose$/],
  ['rewrite', /^POST \/storage\/v1\/b\/([^/]+)\/o\/([^/]+)\/rewriteTo\/b\/b\/o\/([^/]+)$/],
] as const;

export type Operation = (typeof ROUTES)[number][0];

export function route({ method, url }: Request): { operation: Operation; bucket: string; names: string[] } {
  const line = `${method} ${url.pathname}${url.searchParams.get('alt') === 'media' ? ' media' : ''}`;
  for (const [operation, pattern] of ROUTES) {
    const [, bucket, ...names] = pattern.exec(line) ?? [];
    if (bucket) return { operation, bucket, names: names.map(decodeURIComponent) };
  }
  throw new Error(`the API has no route for ${line}`);
}

const CHUNK_UNIT = 256 * 1024;

export class Bucket {
  readonly objects = new Map<
    string,
    { bytes: Buffer; generation: string; metadata?: object; contentEncoding?: string }
  >();
  readonly sessions = new Map<string, { name: string; url: URL; bytes: Buffer; finished?: Reply }>();
  /** The real service may cut a page short, even to nothing. */
  pageSize = () => 1000;
  /** It may also keep less of a chunk than was sent. */
  keepsWholeChunks = true;
  // Generations are int64s that a double cannot hold.
  #generation = 2n ** 60n;

  put(name: string, content: string | Uint8Array, metadata?: object): Reply {
    this.objects.set(name, { bytes: Buffer.from(content), generation: String(++this.#generation), metadata });
    return { status: 200, body: this.#resource(name) };
  }

  answer(request: Request): Reply {
    const { operation, bucket, names } = route(request);
    return bucket === 'b' ? this[operation](request, names) : failure(404);
  }

  metadata(_: Request, [name]: string[]): Reply {
    return this.objects.has(name) ? { status: 200, body: this.#resource(name) } : failure(404);
  }

  download({ url, headers }: Request, [name]: string[]): Reply {
    const bytes = this.#find(name, url.searchParams.get('generation'));
    if (!bytes) return failure(404);
    const [, first, last] = /^bytes=(\d+)-(\d+)$/.exec(headers.range ?? '')?.map(Number) ?? [];
    const { contentEncoding } = this.objects.get(name);
    if (contentEncoding) return { status: 200, body: bytes, headers: { 'content-encoding': contentEncoding } };
    if (first === undefined) return { status: 200, body: bytes };
    if (first >= bytes.length) return failure(416);
    const body = bytes.subarray(first, last + 1);
    return {
      status: 206,
      body,
      headers: { 'content-range': `bytes ${first}-${first + body.length - 1}/${bytes.length}` },
    };
  }

  list({ url: { searchParams: query } }: Request): Reply {
    const [prefix, token] = [query.get('prefix') ?? '', query.get('pageToken') ?? '>'];
    const groupOf = (name: string) => (query.has('delimiter') && name.indexOf('/', prefix.length) + 1) || 0;
    const below = [...this.objects.keys()].filter((name) => name.startsWith(prefix));
    const entries = [...new Set(below.map((name) => name.slice(0, groupOf(name) || undefined)))].sort();
    const left = entries.filter((name) => name > token.slice(1));
    const page = left.slice(0, Math.min(this.pageSize(), Number(query.get('maxResults') ?? 1000)));
    const items = page.filter((name) => !groupOf(name)).map((name) => this.#resource(name));
    const prefixes = page.filter(groupOf);
    const nextPageToken = page.length < left.length ? `>${page.at(-1) ?? token.slice(1)}` : undefined;
    return { status: 200, body: { ...(items[0] && { items }), ...(prefixes[0] && { prefixes }), nextPageToken } };
  }

  startUpload({ url }: Request): Reply {
    const id = String(++this.#generation);
    this.sessions.set(id, { name: url.searchParams.get('name') as string, url, bytes: Buffer.alloc(0) });
    return { status: 200, headers: { location: `${url.origin}/sessions/b/${id}` } };
  }

  upload({ headers, body }: Request, [id]: string[]): Reply {
    const session = this.sessions.get(id);
    if (!session || session.finished) return session?.finished ?? failure(410);
    const [, first, last, total] = /^bytes (?:\*|(\d+)-(\d+|\*))\/(\d+|\*)$/.exec(headers['content-range'] ?? '') ?? [];
    if (first !== undefined) {
      const isLast = last === '*' || Number(last) + 1 === Number(total);
      if (Number(first) > session.bytes.length || (!isLast && body.length % CHUNK_UNIT !== 0)) return failure(400);
      const kept = isLast || this.keepsWholeChunks ? body : body.subarray(0, -CHUNK_UNIT);
      session.bytes = Buffer.concat([session.bytes, kept.subarray(session.bytes.length - Number(first))]);
      if (isLast) session.finished = this.#unmet(session.url, session.name) ?? this.put(session.name, session.bytes);
    }
    const { length } = session.bytes;
    return session.finished ?? { status: 308, headers: length > 0 ? { range: `bytes=0-${length - 1}` } : {} };
  }

  compose({ url, body }: Request, [name]: string[]): Reply {
    const { sourceObjects, destination } = JSON.parse(String(body));
    const parts = sourceObjects.map((source) => this.#find(source.name, source.generation));
    const refusal = this.#unmet(url, name) ?? (parts.includes(undefined) ? failure(404) : undefined);
    return refusal ?? this.put(name, Buffer.concat(parts), destination.metadata);
  }

  rewrite({ url: { searchParams: query } }: Request, [from, to]: string[]): Reply {
    const bytes = this.#find(from, query.get('sourceGeneration'));
    if (!bytes) return failure(404);
    if (!query.has('rewriteToken')) return { status: 200, body: { done: false, rewriteToken: 'half' } };
    return { status: 200, body: { done: true, resource: this.put(to, bytes, this.objects.get(from)?.metadata).body } };
  }

  delete({ url }: Request, [name]: string[]): Reply {
    const refusal = this.objects.has(name) ? this.#unmet(url, name) : failure(404);
    if (!refusal) this.objects.delete(name);
    return refusal ?? { status: 204 };
  }

  #find(name: string, generation?: string | null): Buffer | undefined {
    const object = this.objects.get(name);
    return generation && generation !== object?.generation ? undefined : object?.bytes;
  }

  #unmet(url: URL, name: string): Reply | undefined {
    const wanted = url.searchParams.get('ifGenerationMatch');
    return wanted !== null && wanted !== (this.objects.get(name)?.generation ?? '0') ? failure(412) : undefined;
  }

  #resource(name: string): object {
    const { bytes, ...fields } = this.objects.get(name);
    const checksum = new CRC32C();
    checksum.update(bytes);
    const updated = '2024-05-06T07:08:09.000Z';
    return { name, bucket: 'b', size: String(bytes.length), ...fields, updated, crc32c: String(checksum) };
  }
}
