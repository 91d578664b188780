import { join } from 'node:path';
import { load } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectRejection } from '../../support.js';
import { bytesOf, emptied, folderOf, TFJS, TFJS_JSON, without, X, Y } from './fixtures.js';

const edited = (changes: object) => ({ ...TFJS, 'model.json': JSON.stringify({ ...TFJS_JSON, ...changes }) });
const [GROUP] = TFJS_JSON.weightsManifest;
const withGroup = (changes: object) => edited({ weightsManifest: [{ ...GROUP, ...changes }] });

test.for([
  [TFJS, {}, 'input', 'sum'],
  [TFJS, { signature: 'serving_default' }, 'x', 'y'],
  [TFJS, { inputs: ['input'], outputs: ['sum:0'] }, 'input', 'sum:0'],
  [edited({ signature: undefined }), {}, 'input', 'sum'],
  [edited({ signature: { outputs: TFJS_JSON.signature.outputs } }), { signature: 'serving_default' }, 'input', 'y'],
  [edited({ signature: null, userDefinedMetadata: TFJS_JSON }), { signature: 'serving_default' }, 'x', 'y'],
])('names inputs and outputs (%#)', async ([contents, options, input, output]) => {
  const results = (await load(folderOf(contents), options))({ [input]: X });
  expect(Object.keys(results)).toEqual([output]);
  expect(results[output].toArray()).toEqual(Y);
});

test('reads string attributes that are spelled as lists of bytes', async () => {
  const json = JSON.stringify(TFJS_JSON).replace(`"${btoa('BiasAdd')}"`, JSON.stringify([...Buffer.from('BiasAdd')]));
  expect((await load(folderOf({ ...TFJS, 'model.json': json })))({ input: X }).sum.toArray()).toEqual(Y);
});

function constant(
  type: string,
  weight: object,
  bytes: ArrayBufferView,
  node: object[] = [emptied('c', [2], type)],
  library = {},
) {
  const weightsManifest = [{ paths: ['w'], weights: [{ name: 'c', shape: [2], ...weight }] }];
  const json = JSON.stringify({ modelTopology: { node, library }, weightsManifest });
  return folderOf({ 'model.json': json, w: bytesOf(bytes) });
}

const affine = (dtype: string, stored: string) => ({ dtype, quantization: { dtype: stored, min: -1, scale: 0.25 } });

test.for([
  ['DT_FLOAT', affine('float32', 'uint8'), Uint8Array.of(0, 255), 'float32', [-1, 62.75]],
  ['DT_FLOAT', affine('float32', 'uint16'), Uint16Array.of(1, 65535), 'float32', [-0.75, 16382.75]],
  ['DT_INT32', affine('int32', 'uint8'), Uint8Array.of(1, 15), 'int32', [-1, 3]],
  [
    'DT_FLOAT',
    { dtype: 'float32', quantization: { dtype: 'float16' } },
    Uint16Array.of(0xc100, 1),
    'float32',
    [-2.5, 2 ** -24],
  ],
  ['DT_BOOL', { dtype: 'bool' }, Uint8Array.of(1, 0), 'bool', [1, 0]],
  ['DT_INT64', { dtype: 'int32' }, Int32Array.of(-1, 2 ** 31 - 1), 'int64', [-1, 2 ** 31 - 1]],
  ['DT_UINT8', { dtype: 'int32' }, Int32Array.of(0, 255), 'uint8', [0, 255]],
  ['DT_UINT32', { dtype: 'int32' }, Int32Array.of(-1, 1), 'uint32', [2 ** 32 - 1, 1]],
  ['DT_DOUBLE', { dtype: 'float32' }, Float32Array.of(0.5, -3), 'float64', [0.5, -3]],
  ['DT_HALF', { dtype: 'float32' }, Float32Array.of(0.5, -3), 'float16', [0.5, -3]],
  [
    'DT_COMPLEX64',
    { dtype: 'complex64' },
    Float32Array.of(1, 2, 3, 4),
    'complex64',
    [
      [1, 2],
      [3, 4],
    ],
  ],
])('reads a %s stored as %j', async ([type, weight, bytes, dtype, values]) => {
  const { c } = (await load(constant(type, weight, bytes)))();
  expect([c.dtype, c.toArray()]).toEqual([dtype, values]);
});

test('carries strings, and checks their lengths', async () => {
  const strings = (text: string) => constant('DT_STRING', { dtype: 'string' }, Buffer.from(text));
  expect((await load(strings('\x02\0\0\0hi\0\0\0\0'))).graph.outputs.c).toEqual({ dtype: 'string', shape: [2] });
  await expectRejection(load(strings('\x09\0\0\0hi\0\0\0\0')), 'DATA_LOSS', /8 bytes and more, but .* 10/);
});

test("fills a function's constants", async () => {
  const signature = { name: 'f', outputArg: [{ name: 'out', type: 'DT_FLOAT' }] };
  const library = { function: [{ signature, nodeDef: [emptied('c', [2])], ret: { out: 'c:output:0' } }] };
  const path = constant('DT_FLOAT', { dtype: 'float32' }, Float32Array.of(7, 8), [{ name: 'y', op: 'f' }], library);
  expect((await load(path))().y.toArray()).toEqual([7, 8]);
});

const [FIRST, SECOND] = GROUP.paths;
const [KERNEL, BIAS] = GROUP.weights;

test.for([
  ['a missing shard', without(TFJS, SECOND), 'NOT_FOUND', /shard2.bin: this part of the model is missing/],
  ['a short shard', { ...TFJS, [FIRST]: '' }, 'DATA_LOSS', /weights take 36 bytes, but .*shard 1.bin.* 26.*cut short/s],
  ['a long shard', { ...TFJS, [FIRST]: 'x'.repeat(11) }, 'DATA_LOSS', /belongs to another model/],
  ['a shard named twice', withGroup({ paths: [FIRST, FIRST] }), 'INVALID_ARGUMENT', /name of its own/],
  ['a weight left out', withGroup({ weights: [KERNEL, { ...BIAS, name: 'c' }] }), 'NOT_FOUND', /"b": it is not in the/],
  ['a claim of a terabyte', withGroup({ weights: [{ ...BIAS, shape: [2 ** 38] }] }), 'DATA_LOSS', /take 1099511627776/],
  ['a negative size', withGroup({ weights: [{ ...BIAS, shape: [-3, -3] }] }), 'INVALID_ARGUMENT', /not a size/],
  [
    'an unknown dtype',
    withGroup({ weights: [{ ...BIAS, dtype: 'int4' }] }),
    'UNIMPLEMENTED',
    /"b" is stored as "int4"/,
  ],
  ['no scale', withGroup({ weights: [{ ...BIAS, quantization: { dtype: 'uint8' } }] }), 'INVALID_ARGUMENT', /scale/],
  ['a manifest that is no list', edited({ weightsManifest: 3 }), 'INVALID_ARGUMENT', /must be a list/],
  ['nodes that are no list', edited({ modelTopology: { node: 3 } }), 'DATA_LOSS', /modelTopology is damaged/],
  ['cut JSON', { ...TFJS, 'model.json': TFJS['model.json'].slice(0, 99) }, 'DATA_LOSS', /not JSON, or it is cut short/],
])('refuses %s', async ([, contents, code, message]) => {
  await expectRejection(load(folderOf(contents)), code, message);
});

test("keeps a shard's path inside the model's folder", async () => {
  const outside = folderOf({ 'all.bin': Buffer.alloc(36) });
  const file = join(outside, 'all.bin');
  for (const path of [file, `file://${file}`, 'memory://all.bin', '../all.bin', 'more/../../all.bin', '..\\all.bin']) {
    await expectRejection(load(folderOf(withGroup({ paths: [path] }))), 'PERMISSION_DENIED', /leads outside/);
  }
});
