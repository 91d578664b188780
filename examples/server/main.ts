// Serves a model as TensorFlow Serving's REST API does, with metrics for Prometheus. It needs prom-client.
//   npx jiti examples/server/main.ts gs://my-bucket/my-model --name digits
//   curl -d '{"instances": [[1, 2, 3]]}' localhost:8501/v1/models/digits:predict
//   curl localhost:8501/metrics
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { parseArgs } from 'node:util';
import { load, metrics, type StatusCode, TracegraphError } from 'tracegraph';
import { predict } from './predict.js';

const { values: settings, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    name: { type: 'string', default: 'model' },
    signature: { type: 'string' },
    host: { type: 'string', default: '127.0.0.1' },
    port: { type: 'string', default: '8501' },
    'max-bytes': { type: 'string', default: String(2 ** 24) },
  },
});
const maxBytes = Number(settings['max-bytes']);
if (positionals.length !== 1 || !(maxBytes > 0)) {
  console.error('usage: main.ts MODEL [--name N] [--signature S] [--host H] [--port P] [--max-bytes B]');
  process.exit(2);
}

const TIME_LIMIT_MS = 30_000;
const STATUSES: Partial<Record<StatusCode, number>> = {
  INVALID_ARGUMENT: 400,
  OUT_OF_RANGE: 400,
  NOT_FOUND: 404,
  RESOURCE_EXHAUSTED: 413,
  DEADLINE_EXCEEDED: 504,
};

const model = await load(positionals[0], { signature: settings.signature });
const latency = metrics.sampler('server_request_seconds', {
  description: 'Time to answer a request.',
  labels: ['status'],
  buckets: { scale: 0.001, growth: 2, count: 15 },
});

async function readBody(request: IncomingMessage): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > maxBytes) throw new TracegraphError('RESOURCE_EXHAUSTED', `a request may have ${maxBytes} bytes`);
    chunks.push(chunk);
  }
  return new TextDecoder().decode(Buffer.concat(chunks));
}

/** The type and the body of the reply. */
async function answer(request: IncomingMessage): Promise<[string, string]> {
  const route = `${request.method} ${request.url?.split('?')[0]}`;
  const predictRoute = `POST /v1/models/${encodeURIComponent(settings.name)}:predict`;
  if (route === 'GET /metrics') return ['text/plain; version=0.0.4', await metrics.prometheus()];
  if (route !== predictRoute) throw new TracegraphError('NOT_FOUND', `the routes are ${predictRoute} and GET /metrics`);
  const signature = settings.signature ?? 'serving_default';
  const body = await readBody(request);
  return ['application/json', await predict(model, signature, body, AbortSignal.timeout(TIME_LIMIT_MS))];
}

const server = createServer({ requestTimeout: TIME_LIMIT_MS }, async (request, response) => {
  const start = performance.now();
  try {
    const [type, body] = await answer(request);
    response.writeHead(200, { 'content-type': type }).end(body);
  } catch (error) {
    const status = error instanceof TracegraphError ? STATUSES[error.code] : undefined;
    if (!status) console.error(error);
    // The reason, unlike the whole message, quotes no file of the server's.
    const reason = status ? (error as TracegraphError).reason : 'the server failed';
    response.writeHead(status ?? 500, { 'content-type': 'application/json' }).end(JSON.stringify({ error: reason }));
    request.resume();
  }
  latency.cell(String(response.statusCode)).add((performance.now() - start) / 1000);
});

server.listen(Number(settings.port), settings.host, () => {
  console.log(`serving ${settings.name} at http://${settings.host}:${(server.address() as AddressInfo).port}`);
});
