import { execFile } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { beforeAll, describe, expect, test } from 'vitest';
import { project } from '../cli/support.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const PAGES = ['README.md', ...readdirSync(join(ROOT, 'docs')).map((name) => `docs/${name}`)];

/** A `ts` block, and the `text` block that follows it with no other block or heading between. */
const EXAMPLE = /^```ts\n(.*?)^```\n(?:(?:(?!```|#)[^\n]*\n)*```text\n(.*?)^```\n)?/gms;

const examples = PAGES.filter((page) => page.endsWith('.md')).flatMap((page) => {
  const text = readFileSync(join(ROOT, page), 'utf8');
  return Array.from(text.matchAll(EXAMPLE), ({ 1: code, 2: output, index }) => {
    const place = `${page}:${text.slice(0, index).split('\n').length}`;
    return { place, folder: place.replace(/\W/g, '-'), code, output };
  });
});

const compilerOptions = {
  target: 'es2023',
  lib: ['es2023', 'esnext.disposable'],
  module: 'nodenext',
  types: ['node'],
  strict: true,
  skipLibCheck: true,
  sourceMap: true,
};

const { folder, at } = project({
  'package.json': '{ "type": "module" }',
  'tsconfig.json': JSON.stringify({ compilerOptions }),
  ...Object.fromEntries(examples.map(({ folder, code }) => [`${folder}/main.ts`, code])),
});

const run = promisify(execFile);
let typeErrors: string;

beforeAll(async () => {
  mkdirSync(at('node_modules'));
  symlinkSync(ROOT, at('node_modules/tracegraph'));
  for (const name of readdirSync(join(ROOT, 'node_modules'))) {
    symlinkSync(join(ROOT, 'node_modules', name), at(`node_modules/${name}`));
  }
  typeErrors = (await run(at('node_modules/.bin/tsc'), [], { cwd: folder }).catch((failure) => failure)).stdout;
});

describe.concurrent('the examples in the manual', () => {
  test('are strict TypeScript', () => {
    expect([examples[0]?.place, typeErrors]).toEqual([expect.stringMatching(/^README/), '']);
  });

  test.for(examples)('$place runs, and prints what the page says', async ({ folder, output }) => {
    const { stdout } = await run(process.execPath, ['--enable-source-maps', 'main.js'], { cwd: at(folder) });
    if (output !== undefined) expect(stdout).toBe(output);
  });
});
