import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';

export const MAIN = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** A folder outside the checkout that holds these files until the test file ends, and ways to run commands in it. */
export function project(contents: Record<string, string | Uint8Array>) {
  const folder = mkdtempSync(join(tmpdir(), 'tracegraph é '));
  afterAll(() => rmSync(folder, { recursive: true, force: true }));
  const at = (name: string) => join(folder, name);
  for (const [name, content] of Object.entries(contents)) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  }
  /** A string is split at its spaces. */
  const start = (args: string | string[], env = {}) =>
    spawn(process.execPath, [MAIN, ...(typeof args === 'string' ? args.split(' ').filter(Boolean) : args)], {
      cwd: folder,
      env: { ...process.env, ...env },
    });
  async function cli(args: string | string[], env = {}) {
    const child = start(args, env);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
    return { code, stdout, stderr };
  }
  return { folder, at, start, cli };
}

export const NET = `import { add, matmul, mul, relu, spec, type Tensor, tensor, trace } from 'tracegraph';

const w = tensor([[1, 2], [3, -4]]);
export default function layer(x: Tensor): Tensor {
  return relu(matmul(x, mul(w, 2)));
}

export const pair = (a: Tensor, b: Tensor) => ({ sum: add(a, b), product: mul(a, b) });
export const fields = ({ a, b }: Record<string, Tensor>) => add(a, b);
export const declared = trace(pair, { signature: [spec('int64', ['n']), spec('int64', [])] });
export const concrete = trace(layer).concrete(spec('float32', [1, 2]));
export const graph = concrete.graph;
export const count = 3;
`;

/** A model that decodes its input with an op that cannot be run, and then doubles it. */
export const DECODER = `
node { name: "bytes" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
node { name: "pixels" op: "DecodeSomething" input: "bytes" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "twice" op: "AddV2" input: "pixels" input: "pixels" attr { key: "T" value { type: DT_FLOAT } } }
`;
