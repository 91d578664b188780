import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../support.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));

const PROGRAM = `
import * as tg from 'tracegraph';
import plugin from 'tracegraph-example-plugin';
import { quantise } from './net.mjs';

tg.use(plugin);
for (const { run } of tg.fileSystemContract('models://')) await run();
const x = tg.tensor([0.3, 1.1]);
const { graph } = tg.trace(quantise).concrete(x);
console.log(JSON.stringify([quantise(x), tg.grad((x) => quantise(x).mul(3).sum())(x), tg.summarize(tg.optimize(graph)).ops]));`;

const NET = `
import { execute } from 'tracegraph';
const round = (x) => execute('RoundThrough', [x], { step: 0.5 })[0];
export const quantise = (x) => round(round(x));`;

test('the example plugin, installed beside the packed library, adds an op, a pass and a filesystem', () => {
  const [project, staged] = [temporaryFolder(), temporaryFolder()];
  const run = (command: string, ...args: string[]) =>
    execFileSync(command, args, { cwd: project, encoding: 'utf8', stdio: 'pipe' }).trim();

  // A copy with no scripts is packed, because packing the checkout would build it again under the other tests.
  const { scripts: _, ...manifest } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  writeFileSync(join(staged, 'package.json'), JSON.stringify(manifest));
  for (const name of new Set(manifest.files.map((pattern) => /\w+/.exec(pattern)[0]))) {
    cpSync(join(ROOT, name), join(staged, name), { recursive: true });
  }
  for (const [name, source] of [
    ['tracegraph', staged],
    ['tracegraph-example-plugin', join(ROOT, 'examples/plugin')],
  ]) {
    mkdirSync(join(project, 'node_modules', name), { recursive: true });
    const tarball = run('npm', 'pack', '--silent', '--offline', source);
    run('tar', '-xzf', tarball, '--strip-components=1', '-C', `node_modules/${name}`);
  }
  for (const name of Object.keys({ ...manifest.dependencies, ...manifest.optionalDependencies })) {
    mkdirSync(dirname(join(project, 'node_modules', name)), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), join(project, 'node_modules', name));
  }
  mkdirSync(join(project, 'models'));
  writeFileSync(join(project, 'net.mjs'), NET);
  writeFileSync(join(project, 'program.mjs'), PROGRAM);

  expect(JSON.parse(run(process.execPath, 'program.mjs'))).toEqual([[0.5, 1], [3, 3], { RoundThrough: 1 }]);
  const cli = (line: string) =>
    run(process.execPath, join('node_modules/tracegraph', manifest.bin.tracegraph), ...line.split(' '));
  cli('export net.mjs --fn quantise -i x=float32[n] -o models://net.pb --plugin tracegraph-example-plugin');
  expect(cli('run models/net.pb -i x=[2.4]')).toBe('output: float32[1] [2.5]');
});
