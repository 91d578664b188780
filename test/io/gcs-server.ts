import type { ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { type GcsOptions, gcsFileSystem } from 'tracegraph';
import { Bucket, failure, type Operation, type Reply, route } from './bucket.js';
import { listen, mount } from './loopback.js';

/**
 * A status refuses the request, and `drop` closes its connection. The others let it take effect, and then send nothing
 * (`lose`), half of the reply (`cut`), half with no end (`stall`), or a reply that never ends (`endless`).
 */
export type Fault = number | 'drop' | 'lose' | 'cut' | 'stall' | 'endless';

function send(response: ServerResponse, { status, body = Buffer.alloc(0), headers }: Reply, fault?: Fault): void {
  const bytes = Buffer.isBuffer(body) ? body : Buffer.from(JSON.stringify(body));
  const type = Buffer.isBuffer(body) ? 'application/octet-stream' : 'application/json';
  const length = fault === 'endless' ? {} : { 'content-length': bytes.length };
  response.writeHead(status, { 'content-type': type, ...length, ...headers });
  const flood = () => response.write(Buffer.alloc(2 ** 16, ' '), (error) => error || setImmediate(flood));
  if (fault === undefined) response.end(bytes);
  else if (fault === 'endless') response.write(bytes, flood);
  else if (fault === 'lose') response.destroy();
  else response.write(bytes.subarray(0, bytes.length / 2), () => fault === 'cut' && response.destroy());
}

/** Serves a bucket on loopback, and makes it `gs://b` until the test ends. */
export async function startGcs(options: GcsOptions = {}) {
  const server = {
    bucket: new Bucket(),
    tokens: new Set<string | undefined>(),
    log: [] as Operation[],
    /** Runs before each request, and may spoil it. */
    before: (_: Operation): Fault | undefined => undefined,
    count: (operation: Operation) => server.log.filter((each) => each === operation).length,
    /** Runs `action` before the next such request only. */
    once(wanted: Operation, action: () => Fault | undefined) {
      server.before = (operation) => {
        if (operation !== wanted) return undefined;
        server.before = () => undefined;
        return action();
      };
    },
    /** Another client, with caches of its own. */
    connect: (more: GcsOptions = {}) => gcsFileSystem({ endpoint, retryDelay: 0, ...options, ...more }),
  };
  const endpoint = await listen(async (incoming, response) => {
    const { method = '', headers } = incoming;
    const body = await buffer(incoming).catch(() => undefined);
    if (!body) return;
    server.tokens.add(headers.authorization);
    const request = { method, headers, body, url: new URL(incoming.url ?? '', endpoint) };
    server.log.push(route(request).operation);
    const fault = server.before(route(request).operation);
    if (fault === 'drop') response.destroy();
    else if (typeof fault === 'number') send(response, failure(fault));
    else send(response, server.bucket.answer(request), fault);
  });
  mount('gs', server.connect());
  return server;
}
