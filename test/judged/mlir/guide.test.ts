import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { MAIN, project } from '../../cli/support.js';

const at = (path: string) => fileURLToPath(new URL(`../../../${path}`, import.meta.url));
const page = readFileSync(at('docs/exporting.md'), 'utf8');
const blocks = (language: string) =>
  [...page.matchAll(new RegExp(`^\`{3}${language}\n(.*?)^\`{3}`, 'gms'))].map(([, code]) => code);

const { folder } = project({ 'net.ts': blocks('ts')[0] });
const [graphdef, savedmodel, onnx, stablehlo, tfDialect, stock] = blocks('sh');

const TOOLS = `set -eo pipefail
tracegraph() { node "$MAIN" "$@"; }
mlir-opt() { "$MLIR_OPT" "$@"; }
python() { if [[ $2 == *jax* ]]; then "$JAX_PYTHON" "$@"; else "$TF_PYTHON" "$@"; fi; }
`;
const RESULT = /\[\s*14[.,]\s+0\.?\s*\]/;

test.for([
  ['GraphDef', graphdef, RESULT],
  ['SavedModel', savedmodel, RESULT],
  ['ONNX', onnx, RESULT],
  ['StableHLO', stablehlo, RESULT],
  ['the tf dialect', tfDialect + stablehlo.replace(/^tracegraph.*/, ''), RESULT],
  ['stock MLIR', stock, /"tf\.Relu".*"stablehlo\.maximum"/s],
] as const)("the guide's commands for %s work", ([, script, expected]) => {
  const env = { ...process.env, MAIN, NODE_PATH: at('node_modules'), JAX_PLATFORMS: 'cpu' };
  expect(execFileSync('bash', ['-c', TOOLS + script], { cwd: folder, env, encoding: 'utf8', stdio: 'pipe' })).toMatch(
    expected,
  );
});
