import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { compile, execute, type FormatOptions, load, save, serialize, type Tensor, tensor } from 'tracegraph';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { graphOf, programs } from '../../mlir/programs.js';
import { expectClose, expectError } from '../../support.js';

const JUDGE = fileURLToPath(new URL('../../../../shared/conformance/judge.py', import.meta.url));
const folder = mkdtempSync(join(tmpdir(), 'tracegraph-'));
afterAll(() => rmSync(folder, { recursive: true }));

const STORAGE = { float32: Float32Array, float64: Float64Array, complex64: Float32Array };

function bytesOf(x: Tensor): Buffer {
  const { buffer, byteOffset, byteLength } = (
    x.dtype === 'float16' ? execute('Bitcast', [x], { type: 'uint16' })[0] : x
  ).dataSync();
  return Buffer.from(buffer, byteOffset, byteLength);
}

const cases = Object.entries(programs).map(([name, program]) => {
  const graph = graphOf(program);
  const inputs = Object.keys(graph.inputs).map((input, i) => [input, program.args[i]] as const);
  return { name, graph, inputs, ...program };
});
type Case = (typeof cases)[number];

/** Hands a file for each case to one of the judges, and returns its replies. */
function judge(python: 'TF_PYTHON' | 'JAX_PYTHON', job: string, chosen: readonly Case[], paths: readonly string[]) {
  const pack = (x: Tensor) => ({ dtype: x.dtype, shape: x.shape, data: bytesOf(x).toString('base64') });
  const requests = chosen.map(({ inputs }, i) => ({
    path: paths[i],
    inputs: inputs.map(([name, x]) => [name, pack(x)]),
    outputs: [],
  }));
  const input = requests.map((request) => `${JSON.stringify(request)}\n`).join('');
  const lines = execFileSync(process.env[python] as string, [JUDGE, job], { input, encoding: 'utf8', stdio: 'pipe' });
  return lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

async function saveAll(chosen: readonly Case[], extension: string, options?: FormatOptions): Promise<string[]> {
  const paths = chosen.map((_, i) => join(folder, `${i}${extension}`));
  await Promise.all(chosen.map(({ graph }, i) => save(graph, paths[i], options)));
  return paths;
}

function expectOurResults({ graph, inputs, tolerance = 1e-5 }: Case, { error, outputs }): void {
  expect(error).toBeUndefined();
  const ours = Object.values(compile(graph)(Object.fromEntries(inputs)));
  expect(outputs.map(({ dtype, shape }) => [dtype, shape])).toEqual(ours.map(({ dtype, shape }) => [dtype, shape]));
  ours.forEach((expected, i) => {
    const { dtype, shape, data } = outputs[i];
    const bytes = Buffer.from(data, 'base64');
    if (tolerance === 0 || !(dtype in STORAGE)) expect(bytes.toString('hex')).toBe(bytesOf(expected).toString('hex'));
    else expectClose(tensor(new STORAGE[dtype](new Uint8Array(bytes).buffer), { dtype, shape }), expected, tolerance);
  });
}

describe.for([false, true])('XLA runs our StableHLO (generic: %s)', (generic) => {
  let replies: ReturnType<typeof judge>;
  beforeAll(async () => {
    replies = judge('JAX_PYTHON', 'xla', cases, await saveAll(cases, '.stablehlo.mlir', { generic }));
  }, 400_000);
  for (const [i, each] of cases.entries()) test(each.name, () => expectOurResults(each, replies[i]));
});

describe('TensorFlow', () => {
  const lowered = cases.filter(({ viaTensorFlow }) => viaTensorFlow);
  let replies: ReturnType<typeof judge>;
  beforeAll(async () => {
    const paths = await saveAll(lowered, '.mlir');
    const lowerings = judge('TF_PYTHON', 'tf_lower', lowered, paths);
    replies = judge('JAX_PYTHON', 'xla', lowered, paths).map((reply, i) => ({ ...reply, ...lowerings[i] }));
  }, 400_000);
  for (const [i, each] of lowered.entries())
    test(`lowers ${each.name} for XLA`, () => expectOurResults(each, replies[i]));

  test('verifies our tf dialect', async () => {
    const verdicts = judge('TF_PYTHON', 'tf_verify', cases, await saveAll(cases, '.mlir'));
    expect(cases.flatMap(({ name }, i) => (verdicts[i].error ? [`${name}: ${verdicts[i].error}`] : []))).toEqual([]);
  });
});

test('a loaded graph keeps its strings in the tf dialect, and stays random in both', async () => {
  const path = join(folder, 'loaded.pbtxt');
  const constant = (name: string, dtype: string, values: string) =>
    `node { name: "${name}" op: "Const" attr { key: "dtype" value { type: ${dtype} } }
      attr { key: "value" value { tensor { dtype: ${dtype} tensor_shape { dim { size: 2 } } ${values} } } } }`;
  writeFileSync(
    path,
    `${constant('labels', 'DT_STRING', String.raw`string_val: "0x41" string_val: "a\"\377"`)}
    ${constant('shape', 'DT_INT32', 'int_val: 2 int_val: 3')}
    node { name: "noise" op: "RandomUniform" input: "shape" attr { key: "dtype" value { type: DT_FLOAT } } }`,
  );
  const [{ graph: both }, { graph: noise }] = [await load(path), await load(path, { outputs: ['noise'] })];
  expect(serialize(both, 'mlir-tf')).toContain(String.raw`dense<["0x41", "a\22\FF"]> : tensor<2x!tf_type.string>`);
  expectError(() => serialize(both, 'stablehlo'), 'UNIMPLEMENTED', /string tensor "labels"/);

  const [tf, hlo] = [both, noise].map((graph) => [{ graph, inputs: [] } as unknown as Case]);
  expect(judge('TF_PYTHON', 'tf_verify', tf, await saveAll(tf, '.mlir'))).toEqual([{}]);
  const [file] = await saveAll(hlo, '.stablehlo.mlir');
  const [{ error, outputs }] = judge('JAX_PYTHON', 'xla', hlo, [file]);
  expect(error).toBeUndefined();
  const values = new Float32Array(new Uint8Array(Buffer.from(outputs[0].data, 'base64')).buffer);
  expect(new Set(values.filter((value) => value >= 0 && value < 1)).size).toBe(6);
});

test('stock mlir-opt parses the tf dialect, and StableHLO in the generic form', () => {
  const sharding = { mesh: { 'a "b"': 1 } };
  const modules = cases.flatMap(({ graph }) => [
    serialize(graph, 'mlir-tf'),
    serialize(graph, 'stablehlo', { generic: true, sharding }),
  ]);
  const flags = ['--allow-unregistered-dialect', '--split-input-file'];
  const printed = execFileSync(process.env.MLIR_OPT as string, flags, {
    input: modules.join('// -----\n'),
    encoding: 'utf8',
    maxBuffer: 2 ** 28,
  });
  expect(printed.match(/^module @"a \\22program\\22\\0A"/gm)).toHaveLength(modules.length);
});
