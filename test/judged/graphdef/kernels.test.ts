import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { add, avgPool, conv2d, elu, execute, grad, maxPool, mul, save, sum, tanh, trace, vmap } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, ints, sample, temporaryFolder } from '../../support.js';

const RUN = `
import json, sys, tensorflow.compat.v1 as tf
with tf.Session(graph=tf.Graph()) as session:
    tf.import_graph_def(tf.GraphDef.FromString(open(sys.argv[1], 'rb').read()), name='')
    print(json.dumps({name: session.run(name + ':0').tolist() for name in sys.argv[2:]}))`;

const xs = sample([2, 3]);
const images = sample([2, 1, 4, 4, 2]);
const filter = sample([2, 2, 2, 3], { seed: 2 });
const pooled = (y) => add(maxPool(y, { window: 2 }), avgPool(y, { window: 2 }));

// Transforms issue ops on operands, and of kinds, that TensorFlow's own programs never do.
const programs = () => ({
  sharedCotangent: vmap(grad((x) => sum(mul(elu(x), tanh(x)))))(xs),
  batchedBounds: vmap((x) => execute('ClipByValue', [sample([3]), execute('Min', [x, 0])[0], 2])[0])(xs),
  loneIndex: grad((x) => sum(execute('GatherV2', [x, ints(1), 0])[0]))(xs),
  perExampleFilter: vmap((image) => grad((w) => sum(pooled(conv2d(image, w))))(filter))(images),
});

test('TensorFlow has kernels for what the transforms issue', async () => {
  const path = join(temporaryFolder(), 'graph.pb');
  await save(trace(programs).concrete().graph, path);
  const expected = programs();
  const reply = execFileSync(process.env.TF_PYTHON as string, ['-c', RUN, path, ...Object.keys(expected)], {
    stdio: 'pipe',
  });
  const results = JSON.parse(String(reply));
  expect(Object.keys(results)).toEqual(Object.keys(expected));
  for (const name in expected) expectClose(expected[name], results[name]);
});
