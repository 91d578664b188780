import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { InferenceSession, Tensor } from 'onnxruntime-node';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../support.js';

const FASHION_MNIST = process.env.FASHION_MNIST ?? '/usr/share/datasets/fashion-mnist';

const example = (file, ...args) =>
  promisify(execFile)(process.execPath, ['node_modules/jiti/lib/jiti-cli.mjs', `examples/${file}`, ...args]);

test('the classifier resumes to the weights of an unbroken run', async () => {
  const [broken, unbroken] = ['broken', 'unbroken'].map((name) => join(temporaryFolder(), `${name}.safetensors`));
  const train = (path, ...more) =>
    example('fashion-mnist/train.ts', FASHION_MNIST, '--steps', '80', '--checkpoint', path, ...more);
  await train(broken, '--stop-at', '30');
  const { stdout } = await train(broken);
  await train(unbroken);
  expect(readFileSync(broken).equals(readFileSync(unbroken))).toBe(true);
  expect(Number(/accuracy ([\d.]+)%/.exec(stdout)[1])).toBeGreaterThan(70);
});

test("the ODE's rates are recovered, by a graph that does not grow with the steps", async () => {
  const { stdout } = await example('ode.ts');
  const [short, long] = stdout.match(/(?<=graph of )\d+/g);
  expect(long).toBe(short);
  expect(Number(/largest error ([\d.]+)/.exec(stdout)[1])).toBeLessThan(0.02);
});

test('the transformer learns a text, and its exported generator writes it in stock ONNX Runtime', async () => {
  const [text, out] = ['text.txt', 'generator.onnx'].map((name) => join(temporaryFolder(), name));
  const phrase = 'to be or not ';
  writeFileSync(text, phrase.repeat(50));
  const { stdout } = await example('transformer/train.ts', text, '--steps', '100', '--prompt', 'to b', '--out', out);
  expect(stdout).toContain(phrase.repeat(3));

  const alphabet = [...new Set(phrase)].sort();
  const prompt = new Tensor(
    'int32',
    Int32Array.from('or n', (character) => alphabet.indexOf(character)),
  );
  const session = await InferenceSession.create(out);
  const { output } = await session.run({ prompt, key: new Tensor('int32', [0, 1]) });
  expect(Array.from(output.data, (id) => alphabet[id]).join('')).toMatch(/^or not to be or not /);
});
