import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import {
  execute,
  grad,
  loadNpy,
  nn,
  optim,
  random,
  save,
  saveNpy,
  saveSafetensors,
  tensor,
  trace,
  treeLeaves,
} from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, sample, temporaryFolder } from '../support.js';

/** Runs a GraphDef in TensorFlow on the arguments' tensors, and returns its outputs in order. */
async function runInTensorFlow(graph, args) {
  const folder = temporaryFolder();
  const [inputs, outputs] = [graph.inputs, graph.outputs].map(Object.keys);
  await save(graph, join(folder, 'graph.pb'));
  await Promise.all(treeLeaves(args).map((x, i) => saveNpy(x, join(folder, `${inputs[i]}.npy`))));
  const script = `
import sys, numpy as np, tensorflow.compat.v1 as tf
inputs, outputs = (names.split(',') for names in sys.argv[1:])
with tf.Session(graph=tf.Graph()) as session:
    tf.import_graph_def(tf.GraphDef.FromString(open('graph.pb', 'rb').read()), name='')
    feed = {name + ':0': np.load(name + '.npy') for name in inputs}
    for name, value in zip(outputs, session.run([name + ':0' for name in outputs], feed)):
        np.save(name + '.npy', value)`;
  execFileSync(process.env.TF_PYTHON, ['-c', script, String(inputs), String(outputs)], { cwd: folder, stdio: 'pipe' });
  return Promise.all(outputs.map((name) => loadNpy(join(folder, `${name}.npy`))));
}

test('TensorFlow runs a traced training step to our new weights', async () => {
  const keys = random.split(random.key(1), 3);
  const params = { conv: nn.initConv(keys[0], [3, 3], 1, 4), norm: nn.initNorm(36), out: nn.initDense(keys[1], 36, 3) };
  const adam = optim.adamw({ learningRate: optim.cosineDecay({ start: 0.1, steps: 10 }), epsilon: 1e-3 });
  const step = trace((weights, state, images, labels) => {
    const loss = ({ conv, norm, out }) => {
      const features = nn.maxPool(nn.conv(images, conv, { padding: 'same' }).relu(), { window: 2 }).reshape([-1, 36]);
      const kept = nn.dropout(random.foldIn(keys[2], state.step), nn.layerNorm(features, norm), 0.25);
      return nn.crossEntropy(nn.dense(kept, out), labels);
    };
    return adam.update(weights, optim.clipByGlobalNorm(grad(loss)(weights), 1), state);
  });
  const batch = [sample([5, 6, 6, 1]), sample([5], { low: 0, high: 3, dtype: 'int32' })];
  const args = [...step(params, adam.init(params), ...batch), ...batch];
  const theirs = await runInTensorFlow(step.concrete(...args).graph, args);
  for (const [i, ours] of treeLeaves(step(...args)).entries()) expectClose(ours, theirs[i]);
});

test("TensorFlow's stateless ops draw what ours do", async () => {
  const draws = trace((key) => ({
    exact: [
      ...['float16', 'float32', 'float64'].map((dtype) => random.uniform(key, [3, 7], { dtype })),
      random.integers(key, [9], { min: -(2 ** 31), max: 2 ** 31 - 1 }),
      execute('StatelessRandomUniformInt', [[9], key, -5, 100], { dtype: 'int32' })[0],
      execute('StatelessMultinomial', [tensor([[0, 1, -Infinity, 2]]), 20, key])[0],
      random.permutation(random.foldIn(key, 3), 20),
      ...random.split(key),
    ],
    rounded: ['float32', 'float64'].flatMap((dtype) => [
      random.normal(key, [101], { dtype }),
      random.truncatedNormal(key, [101], { dtype }),
    ]),
  }));
  const key = random.key(-123456789012);
  const theirs = await runInTensorFlow(draws.concrete(key).graph, key);
  const { exact, rounded } = draws(key);
  expect(exact.map((x) => x.dataSync())).toEqual(theirs.slice(0, exact.length).map((x) => x.dataSync()));
  for (const [i, x] of rounded.entries()) expectClose(x, theirs[exact.length + i]);
});

test("Python's safetensors reads a checkpoint", async () => {
  const params = { layers: [nn.initDense(random.key(0), 2, 3, { dtype: 'float16' })] };
  const path = join(temporaryFolder(), 'run.safetensors');
  await saveSafetensors({ params, step: tensor(2n ** 40n), seen: tensor([true, false]), epoch: 3 }, path);
  const script = `
import json, sys, safetensors
with safetensors.safe_open(sys.argv[1], 'numpy') as file:
    tensors = {name: file.get_tensor(name) for name in file.keys()}
    print(json.dumps([{name: [str(x.dtype), x.tolist()] for name, x in tensors.items()}, file.metadata()]))`;
  expect(JSON.parse(execFileSync(process.env.SAFETENSORS_PYTHON, ['-c', script, path]))).toEqual([
    {
      'params.layers.0.weight': ['float16', params.layers[0].weight.toArray()],
      'params.layers.0.bias': ['float16', [0, 0, 0]],
      step: ['int64', 2 ** 40],
      seen: ['bool', [true, false]],
    },
    { epoch: '3' },
  ]);
});
