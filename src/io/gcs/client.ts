import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import type * as Google from '@google-cloud/storage';
import { requirePeer } from '../../graph/peers.js';
import { remoteBytes } from '../../monitoring/builtin.js';
import { concatenate } from '../bytes.js';
import { fileError, ignoring } from '../failures.js';
import type { ByteRange } from '../filesystem.js';
import { cutReply } from '../remote.js';
import { LONGEST_RETRY_DELAY, type Requests, statusError } from '../requests.js';
import type { ObjectName } from './names.js';

/** The fields that we use of an object's metadata. */
export interface StoredObject {
  readonly size: string;
  readonly generation: string;
  readonly updated?: string;
  readonly contentType?: string;
  readonly metadata?: Readonly<Record<string, string>>;
}

interface Page {
  readonly items?: readonly { readonly name: string }[];
  readonly prefixes?: readonly string[];
  readonly nextPageToken?: string;
}

type Query = Record<string, string | number | undefined>;

const UPLOAD_CHUNK = 2 ** 23;
/** Bytes go to the client in slices of this size, so that progress shows within a chunk. */
const UPLOAD_SLICE = 2 ** 18;
const MOST_PAGES = 10_000;

/**
 * The JSON API, by way of Google's client. The client retries the chunks of an upload. Other requests are retried
 * here, because it does not retry a reply that breaks off, and its caller never learns that a retry happened.
 */
export class GcsClient {
  readonly requests: Requests;
  readonly #storage: Google.Storage;
  readonly #uploader: Google.Storage;

  constructor(requests: Requests, endpoint: string | undefined, clientOptions: object) {
    const { Storage, IdempotencyStrategy } = requirePeer<typeof Google>('@google-cloud/storage', 'gs://');
    const { timeout, retries, retryDelay } = requests.options;
    // With an endpoint and a project, the client looks for no credentials and asks no metadata server.
    const place = endpoint ? { apiEndpoint: endpoint, projectId: 'none' } : {};
    const options = { ...place, ...clientOptions, timeout: timeout * 1000 };
    this.requests = requests;
    this.#storage = new Storage({ ...options, retryOptions: { autoRetry: false } });
    this.#uploader = new Storage({
      ...options,
      authClient: this.#storage.authClient as Google.StorageOptions['authClient'],
      retryOptions: {
        idempotencyStrategy: IdempotencyStrategy.RetryAlways,
        autoRetry: retries > 0,
        maxRetries: retries,
        maxRetryDelay: Math.max(0.001, Math.min(retryDelay * 2 ** retries, LONGEST_RETRY_DELAY, timeout / 2)),
      },
    });
    // The client takes STORAGE_EMULATOR_HOST as the whole base of its routes, even over an endpoint that it was given.
    for (const each of [this.#storage, this.#uploader]) each.baseUrl = `${each.apiEndpoint}/storage/v1`;
  }

  metadata(object: ObjectName): Promise<StoredObject | undefined> {
    const request = () => this.#json<StoredObject>(object, 'GET', '');
    return this.requests.send(object.uri, request).catch(ignoring('NOT_FOUND'));
  }

  /** The full names of the objects that start with a prefix. With `delimiter`, those further down come as prefixes. */
  async *list(prefix: ObjectName, query: Query = {}): AsyncGenerator<string> {
    let pageToken: string | undefined;
    for (let pages = 0; pages < MOST_PAGES; pages++) {
      const request = () =>
        this.#json<Page>({ ...prefix, name: '' }, 'GET', '/o', { ...query, prefix: prefix.name, pageToken });
      const { items = [], prefixes = [], nextPageToken } = await this.requests.send(prefix.uri, request);
      yield* [...items.map(({ name }) => name), ...prefixes];
      pageToken = nextPageToken;
      if (!pageToken) return;
    }
    throw fileError('RESOURCE_EXHAUSTED', prefix.uri, `its listing has more than ${MOST_PAGES} pages`);
  }

  download(object: ObjectName, range: ByteRange, generation: string | undefined): Promise<Uint8Array> {
    const { uri } = object;
    return this.requests.send(uri, async ({ signal, progress }) => {
      const headers = { Range: `bytes=${range.offset}-${range.offset + range.length - 1}`, 'Accept-Encoding': 'gzip' };
      const request = this.#resource(object).requestStream({ uri: '', headers, qs: { alt: 'media', generation } });
      const body = request as unknown as Readable;
      const reply = await new Promise<{
        statusCode: number;
        statusMessage: string;
        request: { agent?: { destroy?(): void } };
      }>((resolve, reject) => body.on('response', resolve).on('error', reject));
      // The client gives no handle on one connection, so to be rid of one that stalls or runs on we close its pool.
      signal.addEventListener('abort', () => body.readableEnded || reply.request.agent?.destroy?.());
      const { statusCode: status, statusMessage } = reply;
      const isData = status === 200 || status === 206;
      const start = status === 206 ? range.offset : 0;
      const wanted = isData ? range : { offset: 0, length: 4096 };
      const limits = { progress, maxBytes: Number.POSITIVE_INFINITY };
      const bytes = await concatenate(uri, cutReply(uri, { body, start }, wanted, limits));
      if (isData) return bytes;
      if (status === 416) return new Uint8Array();
      throw statusError(uri, status, statusMessage);
    });
  }

  /** A resumable upload. If its session is lost, it starts again. `ifGenerationMatch: 0` wants the name to be free. */
  async upload(object: ObjectName, bytes: Uint8Array, preconditionOpts?: { ifGenerationMatch: number }): Promise<void> {
    const { uri, bucket, name } = object;
    await this.requests.send(uri, async ({ signal, progress }) => {
      const chunkSize = bytes.length > 0 ? UPLOAD_CHUNK : undefined;
      const target = this.#uploader.bucket(bucket).file(name).createWriteStream({ chunkSize, preconditionOpts });
      let hasSession = false;
      target.on('progress', progress).on('response', progress);
      target.on('uri', () => {
        hasSession = true;
      });
      await pipeline(Readable.from(slices(bytes)), target, { signal }).catch((cause) => {
        const isLost = hasSession && [404, 410].includes(Number(cause.response?.status ?? cause.code));
        throw isLost ? fileError('UNAVAILABLE', uri, 'the server forgot the upload', { cause }) : cause;
      });
    });
    remoteBytes.cell('gs', 'written').increment(bytes.length);
  }

  /** One attempt: only its caller can tell whether another is safe. */
  compose(target: ObjectName, body: object, ifGenerationMatch: string): Promise<unknown> {
    return this.requests.once(target.uri, () => this.#json(target, 'POST', '/compose', { ifGenerationMatch }, body));
  }

  async copy(from: ObjectName, to: ObjectName, sourceGeneration?: string): Promise<void> {
    const route = `/rewriteTo/b/${to.bucket}/o/${encodeURIComponent(to.name)}`;
    let rewriteToken: string | undefined;
    for (let steps = 0; steps < MOST_PAGES; steps++) {
      const request = () =>
        this.#json<{ done: boolean; rewriteToken?: string }>(
          from,
          'POST',
          route,
          { sourceGeneration, rewriteToken },
          {},
        );
      const reply = await this.requests.send(from.uri, request);
      if (reply.done) return;
      rewriteToken = reply.rewriteToken;
    }
    throw fileError('RESOURCE_EXHAUSTED', from.uri, `copying it took more than ${MOST_PAGES} steps`);
  }

  async delete(object: ObjectName, ifGenerationMatch?: string): Promise<void> {
    let wasRetried = false;
    const deleted = this.requests.send(object.uri, (_, isRetry) => {
      wasRetried = isRetry;
      return this.#json(object, 'DELETE', '', { ifGenerationMatch });
    });
    // An attempt whose answer was lost may have deleted it.
    await deleted.catch((error) => (wasRetried ? ignoring('NOT_FOUND')(error) : Promise.reject(error)));
  }

  #resource({ bucket, name }: ObjectName): Google.Bucket | Google.File {
    return name ? this.#storage.bucket(bucket).file(name) : this.#storage.bucket(bucket);
  }

  async #json<T>(object: ObjectName, method: string, uri: string, query: Query = {}, json?: object): Promise<T> {
    const qs = Object.fromEntries(Object.entries(query).filter(([, value]) => value !== undefined));
    const [body] = await this.#resource(object).request({ method, uri, qs, json });
    if (method === 'DELETE' || (typeof body === 'object' && body !== null)) return body as T;
    throw fileError('UNAVAILABLE', object.uri, 'the reply is not JSON');
  }
}

function* slices(bytes: Uint8Array): Generator<Uint8Array> {
  for (let start = 0; start < bytes.length; start += UPLOAD_SLICE) yield bytes.subarray(start, start + UPLOAD_SLICE);
}
