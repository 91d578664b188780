import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NET, project } from './support.js';

const { cli, at } = project({
  'net.ts': NET,
  'nan.ts': `import { debugPrint, log, type Tensor } from 'tracegraph';
export default (x: Tensor) => log(debugPrint(x));`,
});

test('profile prints tables, and writes a trace', async () => {
  const { code, stdout } = await cli('profile net.ts -i x=float32[500,2] --trace trace.json');
  expect([code, stdout]).toEqual([0, expect.stringMatching(/mean of 3 calls.*MatMul.*cpu +net\.ts:5:\d+/s)]);
  expect(JSON.parse(readFileSync(at('trace.json'), 'utf8')).traceEvents.at(-1)).toMatchObject({ ph: 'X', cat: 'cpu' });
});

test('profile prints JSON', async () => {
  const { stdout } = await cli('profile net.ts -i x=[[1,2]] --json --runs 1 --no-optimize');
  expect(JSON.parse(stdout).ops.map(({ op }) => op)).toContain('Relu');
});

test('profile needs every size', async () => {
  const { code, stderr } = await cli('profile net.ts -i x=float32[batch,2]');
  expect([code, stderr]).toEqual([2, expect.stringContaining('--input x needs a number for each size')]);
});

test('run --check-numerics names the op and its line, after the prints before it', async () => {
  const { code, stdout, stderr } = await cli('run nan.ts -i x=[1,-1] --check-numerics');
  expect([code, stdout]).toEqual([1, '']);
  expect(stderr).toMatch(/^nan\.ts:2:\d+: float32\[2\] \[ 1 -1\]\n.*Log made a NaN.*from -1 to 1.*at nan\.ts:2/s);
});
