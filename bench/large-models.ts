// A model must load and run in at most 4 times its weights plus 200 MB, and one past 2 GB must run or be refused by name.
//   npx jiti bench/large-models.ts [savedmodel | tfjs | graphdef]...
import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { create } from '@bufbuild/protobuf';
import { encodeGraphDef } from '../dist/src/graphdef/encode.js';
import { GraphDefSchema } from '../dist/src/graphdef/generated/graph_pb.js';
import { DataType } from '../dist/src/graphdef/generated/tensor_pb.js';
import { checkpoint } from '../test/graphdef/models/checkpoint.js';
import { declared, metaGraph, node, restoring, signature } from '../test/graphdef/models/text.js';

/** Each model is a chain of products with square matrices of this width. */
const MODELS = [
  { layers: 25, width: 2000 },
  { layers: 1, width: 10_000 },
  { layers: 144, width: 2000 },
];

// A process of its own, so that the peak is that of loading and running alone.
const MEASURE = `
  import { load, tensor } from 'tracegraph';
  const [path, width] = process.argv.slice(1);
  const start = performance.now();
  const outcome = await load(path).then(
    (model) => ({ last: model({ x: tensor(new Float32Array(+width).fill(1), { shape: [1, +width] }) }).y.dataSync().at(-1) }),
    (error) => ({ refusal: error.code + error.reason.replace(path, '') }),
  );
  console.log(JSON.stringify({ ...outcome, seconds: (performance.now() - start) / 1000, peak: process.resourceUsage().maxRSS * 1024 }));`;

/** It leaves a row of ones as it is, and no two are equal, so that none can be shared. */
function matrix(width, index) {
  const values = new Float32Array(width * width);
  for (let row = 0; row < width; row++) values[row * width + ((row + index + 1) % width)] = 1;
  return values;
}

const bytesOf = ({ buffer }) => new Uint8Array(buffer);
const productNames = (weights) => ['x', ...weights.slice(1).map((_, i) => `h${i}`), 'y'];

/** The chunks of each file of a model, by format. The first is the one to load. */
const WRITERS = {
  savedmodel(weights, width) {
    const [names, shape] = [productNames(weights), [width, width]];
    const layers = weights.map(
      (_, i) => declared(`w${i}`, 'VariableV2', shape) + node(names[i + 1], 'MatMul', [names[i], `w${i}`]),
    );
    const restore = restoring(Object.fromEntries(weights.map((_, i) => [`w${i}`, [`w${i}`]])));
    const graph = declared('x', 'Placeholder', [1, width]) + layers.join('') + restore;
    return {
      'saved_model.pbtxt': [metaGraph(graph, signature('serving_default', { x: 'x:0' }, { y: 'y:0' }))],
      ...checkpoint(weights.map((values, i) => ({ key: `w${i}`, shape, values }))),
    };
  },
  tfjs(weights, width) {
    const names = productNames(weights);
    const layers = weights.flatMap((_, i) => [
      { name: `w${i}`, op: 'Const' },
      { name: names[i + 1], op: 'MatMul', input: [names[i], `w${i}`] },
    ]);
    // Shards of at most 4 MiB, as the converter writes.
    const shards = weights.map(bytesOf).flatMap((bytes) => {
      const count = Math.ceil(bytes.length / 2 ** 22);
      return Array.from({ length: count }, (_, i) => bytes.subarray(i * 2 ** 22, (i + 1) * 2 ** 22));
    });
    const paths = shards.map((_, i) => `shard${i}.bin`);
    const json = {
      modelTopology: { node: [{ name: 'x', op: 'Placeholder', attr: { dtype: { type: 'DT_FLOAT' } } }, ...layers] },
      weightsManifest: [
        { paths, weights: weights.map((_, i) => ({ name: `w${i}`, shape: [width, width], dtype: 'float32' })) },
      ],
    };
    return { 'model.json': [JSON.stringify(json)], ...Object.fromEntries(paths.map((path, i) => [path, [shards[i]]])) };
  },
  graphdef(weights, width) {
    const names = productNames(weights);
    const dtype = { value: { case: 'type', value: DataType.DT_FLOAT } };
    const tensorShape = { dim: [width, width].map((size) => ({ size: BigInt(size) })) };
    const layers = weights.flatMap((values, i) => {
      const content = { dtype: DataType.DT_FLOAT, tensorShape, tensorContent: bytesOf(values) };
      return [
        { name: `w${i}`, op: 'Const', attr: { dtype, value: { value: { case: 'tensor', value: content } } } },
        { name: names[i + 1], op: 'MatMul', input: [names[i], `w${i}`] },
      ];
    });
    // Messages that lie end to end merge, which is the only way to make one that is too large.
    const nodes = [{ name: 'x', op: 'Placeholder', attr: { dtype } }, ...layers];
    return { 'model.pb': nodes.flatMap((each) => encodeGraphDef(create(GraphDefSchema, { node: [each] }))) };
  },
};

async function measure(format, { layers, width }) {
  const folder = mkdtempSync(join(tmpdir(), 'tracegraph-'));
  try {
    const contents = WRITERS[format](
      Array.from({ length: layers }, (_, i) => matrix(width, i)),
      width,
    );
    for (const [name, chunks] of Object.entries(contents)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      await writeFile(join(folder, name), chunks);
    }
    const path = join(folder, Object.keys(contents)[0]);
    return JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', MEASURE, path, String(width)]));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

const megabytes = (bytes) => `${Math.round(bytes / 1e6)} MB`;

for (const format of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(WRITERS)) {
  for (const model of MODELS) {
    const size = 4 * model.layers * model.width ** 2;
    const { last, refusal, seconds, peak } = await measure(format, model);
    const holds = refusal
      ? size > 2 ** 31 && /^RESOURCE_EXHAUSTED/.test(refusal)
      : last === 1 && peak <= 4 * size + 200e6;
    const outcome = refusal ?? `peak ${megabytes(peak)}, ${(peak / size).toFixed(1)}×, ${seconds.toFixed(1)} s`;
    console.log(`${format}, ${megabytes(size)} in ${model.layers} matrices: ${outcome}${holds ? '' : ' FAILS'}`);
    if (!holds) process.exitCode = 1;
  }
}
