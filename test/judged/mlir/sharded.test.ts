import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { loadNpy } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, temporaryFolder } from '../../support.js';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const run = (command: string, ...args: string[]) =>
  execFileSync(command, args, { cwd: ROOT, encoding: 'utf8', stdio: 'pipe', timeout: 110_000 });

test('two XLA processes, each with half of the batch, reach the weights of a single run', async () => {
  const folder = temporaryFolder();
  run(process.execPath, 'node_modules/jiti/lib/jiti-cli.mjs', 'examples/sharded/train.ts', folder);
  const log = run(process.env.JAX_PYTHON as string, 'examples/sharded/launch.py', folder);
  for (const id of [0, 1]) expect(log).toContain(`process ${id} holds 32 of 64 rows of x`);
  const [first, last] = [...log.matchAll(/loss (\S+)/g)].map(([, loss]) => Number(loss));
  expect(last).toBeLessThan(first / 2);
  for (const name of ['hidden', 'bias', 'readout']) {
    const [sharded, single] = await Promise.all(
      ['sharded', 'single'].map((run) => loadNpy(join(folder, run, `${name}.npy`))),
    );
    expectClose(sharded, single, 1e-5);
  }
});
