import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { loadNpy, saveNpy } from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { MAIN, NET, project } from '../cli/support.js';
import { expectClose, sample } from '../support.js';

const LENET = fileURLToPath(new URL('../../../shared/conformance/models/dl4j-lenet_frozen/', import.meta.url));

const { folder, at, cli } = project({
  'net.ts': NET,
  'classify.ts': `import { div, load, softmax, sub, type Tensor } from 'tracegraph';

    const LOGITS = 'Lenet/fc9_1/Relu';
    const lenet = await load(${JSON.stringify(`${LENET}model.pb`)}, { outputs: [LOGITS] });

    export default (image: Tensor) => ({ probabilities: softmax(lenet({ input: div(sub(image, 128), 128) })[LOGITS]) });`,
});

const python = (code: string, ...args: string[]) =>
  execFileSync(process.env.TF_PYTHON as string, ['-c', code, ...args], {
    cwd: folder,
    encoding: 'utf8',
    stdio: 'pipe',
  });

describe('LeNet', () => {
  test.for(['cpu', 'gpu'])("gives TensorFlow's digits on %s", async (device) => {
    const feed = ['--input', `input=${LENET}in0.npy`, '--output', 'output:0', '--output', 'Lenet/fc9_1/Relu:0'];
    const { code, stderr } = await cli(['run', `${LENET}model.pb`, ...feed, '--device', device, '-o', device]);
    expect(code, stderr).toBe(0);
    expectClose(await loadNpy(at(`${device}/output_0.npy`)), await loadNpy(`${LENET}out0.npy`), 0);
    expectClose(await loadNpy(at(`${device}/Lenet_fc9_1_Relu_0.npy`)), await loadNpy(`${LENET}out1.npy`), 1e-4);
  });

  test('is exported inside a function, and TensorFlow runs the file to the same numbers', async () => {
    await saveNpy(sample([3, 28, 28, 1], { low: 0, high: 255 }), at('images.npy'));
    expect((await cli('export classify.ts -i image=float32[batch,28,28,1] -o classify.pb')).stderr).toMatch(/^wrote/);
    await cli('run classify.ts -i image=images.npy -o ours');
    python(
      `
import sys, numpy as np, tensorflow.compat.v1 as tf
def run(path, output, feed):
    with tf.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(tf.GraphDef.FromString(open(path, 'rb').read()), name='')
        return session.run(output, feed)
images = np.load('images.npy')
np.save('exported.npy', run('classify.pb', 'probabilities:0', {'image:0': images}))
np.save('original.npy', tf.nn.softmax(run(sys.argv[1], 'Lenet/fc9_1/Relu:0', {'input:0': (images - 128) / 128})))`,
      `${LENET}model.pb`,
    );
    const ours = await loadNpy(at('ours/probabilities.npy'));
    for (const name of ['exported.npy', 'original.npy']) expectClose(ours, await loadNpy(at(name)));
  });
});

describe('on a terminal', () => {
  const onTerminal = (settings: string[], args: string) =>
    python(
      'import pty, sys; pty.spawn(sys.argv[1:])',
      ...['env', '-i', 'TERM=xterm-256color', ...settings, process.execPath, MAIN, ...args.split(' ')],
    );

  test('progress is shown and then erased, and headings are bold', () => {
    const shown = onTerminal([], 'dump net.ts -i x=float32[1,2] --summary');
    expect(shown).toContain('\r\x1b[Ktracing net.ts...\r\x1b[K\x1b[1mlayer\x1b[0m');
  });

  test('NO_COLOR turns styles off', () => {
    expect(onTerminal([], 'ops Nothing')).toContain('\x1b[31merror:');
    expect(onTerminal(['NO_COLOR=1'], 'ops Nothing')).toMatch(/^error: /);
  });
});
