import { execute, grad, mul, nn, spec, sum, tensor, trace, transpose, zeros } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, expectError, sample } from '../../support.js';

const images = tensor([1, 10, 3, 30], { shape: [2, 1, 1, 2] });
const statistics = [
  [2, 1],
  [0, 5],
  [1, 0],
  [4, 100],
].map((values) => tensor(values));

test.each([
  [
    { is_training: false },
    [
      [0, 6, 2, 8],
      [1, 0],
      [4, 100],
    ],
  ],
  [
    { is_training: true },
    [
      [-2, 4, 2, 6],
      [2, 20],
      [2, 200],
    ],
  ],
  [
    { is_training: true, exponential_avg_factor: 0.5 },
    [
      [-2, 4, 2, 6],
      [1.5, 10],
      [3, 150],
    ],
  ],
])('FusedBatchNormV3 with %j', (attrs, expected) => {
  const results = execute('FusedBatchNormV3', [images, ...statistics], { ...attrs, epsilon: 0 });
  for (const [i, values] of expected.entries()) expectClose(results[i].reshape([-1]), values);
});

test.each([true, false])('FusedBatchNormGradV3 is its gradient when is_training is %s', (is_training) => {
  const [x, dy] = [1, 2].map((seed) => sample([2, 2, 3, 2], { seed }));
  const normalise = (inputs) => execute('FusedBatchNormV3', [...inputs, ...statistics.slice(2)], { is_training });
  const inputs = [x, ...statistics.slice(0, 2)];
  const found = execute('FusedBatchNormGradV3', [dy, x, statistics[0], ...normalise(inputs).slice(3)], { is_training });
  for (const [i, expected] of grad((all) => sum(mul(normalise(all)[0], dy)))(inputs).entries())
    expectClose(found[i], expected);
});

test('BiasAdd takes channels first', () => {
  const [y] = execute('BiasAdd', [transpose(images, [0, 3, 1, 2]), tensor([1, 2])], { data_format: 'NCHW' });
  expect([...y.dataSync()]).toEqual([2, 12, 4, 32]);
});

test('BiasAdd does not broadcast a lone bias, even when the sizes are unknown', () => {
  const signature = [spec('float32', [null, null]), spec('float32', [null])];
  const f = trace((x, bias) => execute('BiasAdd', [x, bias]), { signature });
  expectError(() => f(zeros([2, 3]), zeros([1])), 'INVALID_ARGUMENT', /channel/);
});

test('localResponseNorm divides by the squares nearby', () => {
  const y = nn.localResponseNorm(tensor([3, 4, 0, 2], { shape: [1, 1, 1, 4] }), { radius: 1, bias: 0 });
  expectClose(y.reshape([-1]), [0.6, 0.8, 0, 1]);
});
