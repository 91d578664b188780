import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { tensor } from 'tracegraph';
import { temporaryFolder } from '../../support.js';
import { checkpoint, type Saved, type TableOptions } from './checkpoint.js';
import { declared, FLOAT, metaGraph, node, restoring, signature, strings } from './text.js';

export type Contents = Record<string, string | Uint8Array>;

/** Writes files into a new folder, and returns its path. */
export function folderOf(contents: Contents, name = 'model'): string {
  const folder = join(temporaryFolder(), name);
  mkdirSync(folder);
  for (const [path, content] of Object.entries(contents)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

export const without = (contents: Contents, path: string): Contents =>
  Object.fromEntries(Object.entries(contents).filter(([name]) => name !== path));

export const below = (folder: string, contents: Contents): Contents =>
  Object.fromEntries(Object.entries(contents).map(([name, content]) => [`${folder}/${name}`, content]));

export const variablesOf = (tensors: readonly Saved[], options?: TableOptions): Contents =>
  Object.fromEntries(
    Object.entries(checkpoint(tensors, options)).map(([name, chunks]) => [name, Buffer.concat(chunks)]),
  );

// Every model here computes y = x w + b.
export const X = tensor([[1, 10]]);
export const Y = [[41.5, 52.25, 63.75]];
export const W = Float32Array.of(1, 2, 3, 4, 5, 6);
export const B = Float32Array.of(0.5, 0.25, 0.75);

const INPUT = declared('input', 'Placeholder', [-1, 2]);
export const SERVING = signature('serving_default', { x: 'input:0' }, { y: 'sum:0' });
export const AFFINE = `${INPUT}${node('product', 'MatMul', ['input', 'w'])}${node('sum', 'AddV2', ['product', 'b'])}`;

export const TF1_GRAPH = [
  AFFINE,
  declared('w', 'VariableV2', [2, 3]) + declared('b', 'VariableV2', [3]) + declared('slot', 'VariableV2', [3]),
  restoring({ w: ['poids é'], b: ['bias'], slot: ['bias/Adam'] }),
].join('');

export const TF1_TENSORS: Saved[] = [
  { key: 'poids é', shape: [2, 3], values: W },
  { key: 'bias', shape: [3], values: B, shard: 1 },
  { key: 'bias/Adam', shape: [3], values: B, shard: 2 },
];

const TRAINABLE = 'collection_def { key: "trainable_variables" value { bytes_list { value: "\\n\\003w:0" } } }\n';
export const TF1: Contents = {
  'saved_model.pbtxt': `saved_model_schema_version: 1\n${metaGraph(TF1_GRAPH, SERVING + TRAINABLE)}`,
  ...variablesOf(TF1_TENSORS),
};

function definition(name: string, args: Record<string, string>, body: string[], result: string): string {
  const inputs = Object.entries(args).map(([arg, type]) => `input_arg { name: "${arg}" type: ${type} }`);
  return `function { signature { name: "${name}" ${inputs.join(' ')} output_arg { name: "out" ${FLOAT} } }
${body.join('').replaceAll('node {', 'node_def {')} ret { key: "out" value: "${result}" } }\n`;
}

const call = (name: string, f: string, args: string[]) =>
  node(name, 'StatefulPartitionedCall', args, { f: `func { name: "${f}" }` });
const HANDLES = { first: 'DT_RESOURCE', second: 'DT_RESOURCE' };
const KEYS = ['layer/a.Sb/.ATTRIBUTES/VARIABLE_VALUE', 'offset/.ATTRIBUTES/VARIABLE_VALUE'];

const TF2_GRAPH = `${INPUT}${declared('Variable', 'VarHandleOp', [3])}${declared('kernel_1', 'VarHandleOp', [2, 3])}
${call('sum', 'wrapper', ['input', 'kernel_1', 'Variable'])}${call('restore', 'restorer', ['Variable', 'kernel_1'])}
library {
${definition('wrapper', { x: 'DT_FLOAT', ...HANDLES }, [call('inner', 'affine', ['x', 'first', 'second'])], 'inner:output:0')}
${definition(
  'affine',
  { x: 'DT_FLOAT', ...HANDLES },
  [
    node('w', 'ReadVariableOp', ['first'], { dtype: FLOAT }) +
      node('b', 'ReadVariableOp', ['second'], { dtype: FLOAT }),
    node('product', 'MatMul', ['x', 'w:value:0']) + node('sum', 'AddV2', ['product:product:0', 'b:value:0']),
  ],
  'sum:z:0',
)}
${definition(
  'restorer',
  HANDLES,
  [
    strings('prefix', ['']) + strings('keys', KEYS) + strings('slices', ['']),
    node('read', 'RestoreV2', ['prefix:output:0', 'keys:output:0', 'slices:output:0']),
    node('copy', 'Identity', ['read:tensors:1']),
    node('assign', 'AssignVariableOp', ['first', 'copy:output:0']),
    node('assign_1', 'AssignVariableOp', ['second', 'read:tensors:0']),
  ],
  'copy:output:0',
)}}\n`;

const OBJECTS = `object_graph_def {
nodes { children { node_id: 1 local_name: "layer" } children { node_id: 3 local_name: "offset" } }
nodes { children { node_id: 2 local_name: "a/b" } user_object { identifier: "layer" } }
nodes { variable { name: "dense/kernel" trainable: true } }
nodes { variable { name: "Variable" } }
}\n`;

export const TF2: Contents = {
  'saved_model.pbtxt': metaGraph(TF2_GRAPH, SERVING + OBJECTS + signature('__saved_model_init_op', {}, {})),
  ...variablesOf([
    { key: KEYS[0], shape: [2, 3], values: W },
    { key: KEYS[1], shape: [3], values: B },
  ]),
};

export const bytesOf = (...arrays: ArrayBufferView[]): Buffer =>
  Buffer.concat(arrays.map(({ buffer, byteOffset, byteLength }) => Buffer.from(buffer, byteOffset, byteLength)));

/** As the converter leaves a constant: with a type, and no values. */
export const emptied = (name: string, sizes: number[], type = 'DT_FLOAT') => ({
  name,
  op: 'Const',
  attr: { dtype: { type }, value: { tensor: { dtype: type, tensorShape: { dim: sizes.map((size) => ({ size })) } } } },
});

export const TFJS_JSON = {
  format: 'graph-model',
  signature: { inputs: { x: { name: 'input:0' } }, outputs: { y: { name: 'sum:0' } } },
  modelTopology: {
    node: [
      { name: 'input', op: 'Placeholder', attr: { dtype: { type: 'DT_FLOAT' } } },
      emptied('w', [2, 3]),
      emptied('b', [3]),
      {
        name: 'sum',
        op: '_FusedMatMul',
        input: ['input', 'w', 'b'],
        attr: { fused_ops: { list: { s: [btoa('BiasAdd')] } } },
      },
    ],
    versions: {},
  },
  weightsManifest: [
    {
      paths: ['shard 1.bin', 'more/shard2.bin'],
      weights: [
        { name: 'w', shape: [2, 3], dtype: 'float32' },
        { name: 'b', shape: [3], dtype: 'float32' },
      ],
    },
  ],
};

/** The first shard ends in the middle of a number. */
export const TFJS: Contents = {
  'model.json': JSON.stringify(TFJS_JSON, null, 1),
  'shard 1.bin': bytesOf(W, B).subarray(0, 10),
  'more/shard2.bin': bytesOf(W, B).subarray(10),
};
