// Nodes left in the frozen conformance models of over 100 nodes, by our optimiser and by TensorFlow's Grappler.
//   eval "$(../shared/install-judges.sh)" && node bench/grappler.mjs
import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { load, optimize, summarize } from 'tracegraph';
import { modelCases } from '../../shared/conformance/cases.mjs';
import { geometricMean } from './timing.mjs';

const GRAPPLER = `
import json, sys, tensorflow.compat.v1 as tf
from tensorflow.python.grappler import tf_optimizer
count = lambda g: len(g.node) + sum(len(f.node_def) for f in g.library.function)
for name, path, fetches in json.load(sys.stdin):
    original = tf.GraphDef.FromString(open(path, 'rb').read())
    if count(original) <= 100: continue
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(original, name='')
        meta = tf.train.export_meta_graph()
    meta.collection_def['train_op'].node_list.value.extend(fetches)
    print(json.dumps([name, count(original), count(tf_optimizer.OptimizeGraph(tf.ConfigProto(), meta))]))`;

const cases = modelCases(fileURLToPath(new URL('../../shared/conformance/models', import.meta.url)));
const frozen = new Map(
  cases.filter(({ model }) => /(?<!saved_model)\.pb$/.test(model)).map((each) => [each.name, each]),
);
const input = JSON.stringify([...frozen].map(([name, { path, outputs }]) => [name, path(), outputs]));
const lines = execFileSync(process.env.TF_PYTHON, ['-c', GRAPPLER], { input, encoding: 'utf8', stdio: 'pipe' });

const rows = [];
for (const [name, original, grappler] of lines.trim().split('\n').map(JSON.parse)) {
  const { path, inputs, outputs } = frozen.get(name);
  const { graph } = await load(path(), { inputs: Object.keys(inputs), outputs });
  // TensorFlow counts a placeholder as a node.
  const ours = summarize(optimize(graph)).nodes + Object.keys(graph.inputs).length;
  rows.push({ name, original, grappler, ours });
}
console.table(rows);
const ratio = geometricMean(rows.map(({ ours, grappler }) => ours / grappler));
console.log(`ours over Grappler's, as a geometric mean of ${rows.length} models: ${ratio.toFixed(2)}`);
