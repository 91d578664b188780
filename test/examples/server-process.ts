import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Graph, save } from 'tracegraph';
import { onTestFinished } from 'vitest';
import { temporaryFolder } from '../support.js';

const fromRoot = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Runs the example server on a graph until the test ends. */
export async function serve(graph: Graph, ...flags: string[]) {
  const path = join(temporaryFolder(), 'model.pb');
  await save(graph, path);
  const program = ['node_modules/jiti/lib/jiti-cli.mjs', 'examples/server/main.ts'].map(fromRoot);
  const child = spawn(process.execPath, [...program, path, '--port', '0', ...flags], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill());
  const [origin] = /http:\S+/.exec(String(await once(child.stdout, 'data'))) as string[];
  async function post(body: string, route = '/v1/models/model:predict') {
    const reply = await fetch(origin + route, { method: 'POST', body });
    return `${reply.status} ${await reply.text()}`;
  }
  return { origin, post, metrics: async () => (await fetch(`${origin}/metrics`)).text() };
}
