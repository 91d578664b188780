import { join } from 'node:path';
import { grad, load, optim, save, sum, tensor, trace } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, expectError, temporaryFolder } from '../../support.js';
import { folderOf, TF1, TF2, TFJS, X, Y } from './fixtures.js';

const open = (contents) => load(folderOf(contents), { signature: 'serving_default' });

test.for([
  ['TensorFlow 1', TF1, ['w'], ['b']],
  ['TensorFlow 2', TF2, ['dense/kernel'], ['offset']],
  ['TF.js', TFJS, ['w', 'b'], []],
])('differentiates by the weights of %s', async ([, contents, trainable, others]) => {
  const model = await open(contents);
  expect([Object.keys(model.weights), Object.keys(model.nonTrainableWeights)]).toEqual([trainable, others]);
  const gradient = grad((weights) => sum(model({ x: X }, { weights }).y));
  for (const f of [gradient, trace(gradient)]) {
    expect(f(model.weights)[trainable[0]].toArray()).toEqual([
      [1, 1, 1],
      [10, 10, 10],
    ]);
  }
});

test('replaces some weights for one call', async () => {
  const model = await open(TF2);
  expect(model({ x: X }, { weights: { offset: tensor([0, 0, 1]) } }).y.toArray()).toEqual([[41, 52, 64]]);
  expect(model({ x: X }).y.toArray()).toEqual(Y);
});

test('fine-tunes a model and saves it', async () => {
  const model = await open(TF2);
  const optimizer = optim.sgd({ learningRate: 0.004 });
  const loss = (weights) => sum(model({ x: X }, { weights }).y.sub(1).square());
  const step = trace((weights, state) => optimizer.update(weights, grad(loss)(weights), state));
  let [weights, state] = [model.weights, optimizer.init(model.weights)];
  for (let i = 0; i < 20; i++) [weights, state] = step(weights, state);
  const path = join(temporaryFolder(), 'tuned');
  await save(trace((inputs) => model(inputs, { weights })).concrete(model.graph.inputs).graph, path);
  expectClose((await load(path))({ x: X }).y, [[1, 1, 1]]);
});

test.for([
  [{ weights: { 'dense/kernle': X } }, /no weight named "dense\/kernle".*did you mean "dense\/kernel"/s],
  [{ weights: { offset: X } }, /the weight "offset" is float32\[1,2\], but must be float32\[3\]/],
  [{ weights: { offset: [1, 2, 3] } }, /the weight "offset" is an array, not a tensor/],
  [{ weights: [X] }, /an object like model.weights/],
  [{ weight: {} }, /no option "weight"/],
])('refuses %#', async ([options, message]) => {
  const model = await open(TF2);
  expectError(() => model({ x: X }, options), 'INVALID_ARGUMENT', message);
});
