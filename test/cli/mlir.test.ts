import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { NET, project } from './support.js';

const { at, cli } = project({ 'net.ts': NET });

test.concurrent.for([
  [
    'dump net.ts -i x=float32[batch,2] --format mlir-tf --locations',
    /"tf\.Relu".*tensor<\?x2xf32> loc\("net\.ts":5:\d+\)/,
  ],
  ['dump net.ts --fn graph --engine mlir', /"tf\.Relu".*tensor<1x2xf32>\n/],
  ['dump net.ts --fn declared --format stablehlo --size n=3 --generic', /"stablehlo\.add".*tensor<3xi64>\n/],
  ['export net.ts -i x=float32[4,2] --engine mlir --no-locations -o -', /"tf\.Relu".*tensor<4x2xf32>\n/],
] as const)('%s', async ([command, text]) => {
  const { stdout, stderr } = await cli(command);
  expect(stdout, stderr).toMatch(text);
});

test('export writes sharded StableHLO by the extension', async () => {
  await cli(
    'export net.ts -i x=float32[4,2] --mesh data=2 --shard x=data --shard-output output=_,data -o net.stablehlo.mlir',
  );
  expect(readFileSync(at('net.stablehlo.mlir'), 'utf8')).toMatch(
    /\[\{"data"\}, \{\}\].*\[\{\}, \{"data"\}\].*loc\("net\.ts":5:\d+\)/s,
  );
});

test.concurrent.for([
  ['export net.ts -i x=float32[batch,2] -o open.stablehlo.mlir', 1, /--input 'x=float32\[1,2\]'/],
  ['dump net.ts --fn graph --engine xla', 1, /graphdef, mlir/],
  ['export net.ts --fn graph --shard input=data -o open.stablehlo.mlir', 2, /name a mesh/],
] as const)('%s fails', async ([command, code, message]) => {
  expect(await cli(command)).toMatchObject({ code, stdout: '', stderr: expect.stringMatching(message) });
});
