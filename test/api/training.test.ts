import {
  grad,
  mean,
  nn,
  oneHot,
  ones,
  optim,
  random,
  slice,
  softmax,
  spec,
  square,
  stack,
  sum,
  tensor,
  trace,
  variable,
  variance,
  zeros,
} from 'tracegraph';
import { expect, test } from 'vitest';
import { doubles, expectClose, expectError, ints, sample } from '../support.js';

const key = random.key(0);

test.each([
  ['glorotUniform', 2 / (9 * 20 + 9 * 60)],
  ['glorotNormal', 2 / (9 * 20 + 9 * 60)],
  ['heUniform', 2 / (9 * 20)],
  ['heNormal', 2 / (9 * 20)],
  ['lecunUniform', 1 / (9 * 20)],
  ['lecunNormal', 1 / (9 * 20)],
])('%s has its variance', (name, expected) => {
  expectClose(variance(nn[name](key, [3, 3, 20, 60])).div(expected), 1, 0.04);
});

const row = tensor([[1, 3]]);
const norm = { scale: tensor([2, 2]), offset: tensor([0, 1]) };
const bias = tensor([10]);

test.each([
  ['dense', () => nn.dense(row, { weight: tensor([[1], [2]]), bias }), [[17]]],
  ['conv', () => nn.conv(row.reshape([1, 2, 1]), { weight: ones([2, 1, 1]), bias }, { padding: 'valid' }), [[[14]]]],
  ['globalAvgPool', () => nn.globalAvgPool(row.reshape([1, 2, 1, 1])), [[2]]],
  ['embedding', () => nn.embedding(ints([1, 0]), tensor([[5], [6]])), [[6], [5]]],
  ['layerNorm', () => nn.layerNorm(row, norm, { epsilon: 3 }), [[-1, 2]]],
  ['rmsNorm', () => nn.rmsNorm(row, norm.scale, { epsilon: 11 }), [[0.5, 1.5]]],
  ['crossEntropy', () => nn.crossEntropy(row, ints([0])), Math.log(1 + Math.E ** 2)],
  ['smoothed', () => nn.crossEntropy(row, ints([0]), { labelSmoothing: 0.5 }), Math.log(1 + Math.E ** 2) - 0.5],
  ['an impossible class', () => nn.crossEntropy(tensor([[-Infinity, 0]]), tensor([[0, 1]])).abs(), 0],
  ['binaryCrossEntropy', () => nn.binaryCrossEntropy(tensor([0, -200]), tensor([1, 1])), (Math.LN2 + 200) / 2],
  ['meanSquaredError', () => nn.meanSquaredError(row, zeros([1, 2])), 5],
  ['meanAbsoluteError', () => nn.meanAbsoluteError(row, zeros([1, 2]), { reduction: 'sum' }), 4],
  ['huberLoss', () => nn.huberLoss(row, zeros([1, 2]), { delta: 2, reduction: 'none' }), [[0.5, 4]]],
  ['accuracy', () => nn.accuracy(stack([row, row]), ints([[1], [0]])), 0.5],
  ['globalNorm', () => optim.globalNorm([tensor(3), { x: tensor([4]) }]), 5],
  ['clipByGlobalNorm', () => stack(optim.clipByGlobalNorm([tensor(3), tensor(4)], 1)), [0.6, 0.8]],
  ['a norm below the limit', () => optim.clipByGlobalNorm(tensor([0, 1]), 2), [0, 1]],
  ['clipByValue', () => optim.clipByValue(tensor([-3, 1]), 2), [-2, 1]],
])('%s', (_, compute, expected) => {
  expectClose(compute(), expected);
  expectClose(trace(compute)(), expected);
});

test('classes and probabilities give one gradient', () => {
  const [logits, labels] = [sample([2, 3, 4]), sample([2, 3], { low: 0, high: 4, dtype: 'int32' })];
  const expected = softmax(logits).sub(oneHot(labels, 4)).div(6);
  for (const truth of [labels, oneHot(labels, 4)]) expectClose(grad(nn.crossEntropy)(logits, truth), expected);
});

test('batch norm uses the batch while training, and the running statistics after', () => {
  const [x, params] = [tensor([[1], [5]]), nn.initNorm(1)];
  const [y, stats] = nn.batchNorm(x, params, nn.initBatchStats(1), { training: true, momentum: 0.5, epsilon: 0 });
  expect([y, stats.mean, stats.variance].map((each) => each.toArray())).toEqual([[[-1], [1]], [1.5], [2.5]]);
  const [later, kept] = nn.batchNorm(x, params, stats, { epsilon: 1.5 });
  expect([later.toArray(), kept]).toEqual([[[-0.25], [1.75]], stats]);
});

test('dropout zeroes its share and keeps the mean', () => {
  const y = nn.dropout(key, ones([20_000]), 0.75);
  expect(new Set(y.dataSync())).toEqual(new Set([0, 4]));
  expectClose(mean(y), 1, 0.03);
});

test('each head attends to its own part of the width', () => {
  const [q, k, v] = [1, 2, 3].map((seed) => sample([5, 8], { seed }));
  const part = (x) => slice(x, [0, 4]);
  const expected = softmax(part(q).matmul(part(k).transpose()).div(2)).matmul(part(v));
  expectClose(part(nn.attention(q, k, v, { heads: 2 })), expected);
});

test('causal attention sees no later position, whatever the length', () => {
  const params = nn.initAttention(key, 8);
  const any = spec('float32', [2, null, 8]);
  const attend = trace((x, context) => nn.multiHeadAttention(x, params, { heads: 2, causal: true, context }), {
    signature: [any, any],
  });
  const x = sample([2, 5, 8]);
  const [start, end] = [(y) => slice(y, [0, 0], [2, 3]), (y) => slice(y, [0, 3])];
  expectClose(attend(start(x), start(x)), start(attend(x, x)));
  expectClose(attend(end(x), x), end(attend(x, x)));
});

test.each([
  [optim.linearDecay({ start: 4, end: 2, steps: 4 }), [4, 3.5, 3, 2, 2]],
  [optim.cosineDecay({ start: 2, steps: 4 }), [2, 1 + Math.SQRT1_2, 1, 0, 0]],
  [optim.exponentialDecay({ start: 8, factor: 0.5, steps: 2, staircase: true }), [8, 8, 4, 2, 0.5]],
  [optim.piecewiseConstant([1, 4], [3, 2, 1]), [3, 2, 2, 1, 1]],
  [optim.warmup(2, optim.linearDecay({ start: 4, steps: 4 })), [2, 4, 4, 2, 0]],
  [optim.warmup(4, 8), [2, 4, 6, 8, 8]],
])('schedule %#', (schedule, rates) => {
  expectClose(stack([0, 1, 2, 4, 9].map((step) => schedule(ints(step)))), rates);
});

function adamByHand(weightDecay) {
  let [x, m, v] = [1, 0, 0];
  for (const t of [1, 2]) {
    [m, v] = [0.9 * m + 0.2 * x, 0.999 * v + 0.004 * x * x];
    x -= 0.1 * (m / (1 - 0.9 ** t) / (Math.sqrt(v / (1 - 0.999 ** t)) + 1e-8) + weightDecay * x);
  }
  return x;
}

test.each([
  ['sgd', optim.sgd({ learningRate: 0.1 }), 0.64],
  ['momentum', optim.sgd({ learningRate: 0.1, momentum: 0.5 }), 0.54],
  ['nesterov', optim.sgd({ learningRate: 0.1, momentum: 0.5, nesterov: true }), 0.44],
  ['a schedule', optim.sgd({ learningRate: optim.piecewiseConstant([1], [0.25, 0.125]) }), 0.375],
  ['a variable rate', optim.sgd({ learningRate: variable(tensor(0.25)) }), 0.25],
  ['adam', optim.adam({ learningRate: 0.1 }), adamByHand(0)],
  ['adamw', optim.adamw({ learningRate: 0.1, weightDecay: 0.5 }), adamByHand(0.5)],
])('two steps of %s down a parabola', (_, optimizer, expected) => {
  const step = trace((params, state) => optimizer.update(params, grad(({ x }) => sum(square(x)))(params), state));
  const start = { x: doubles(1) };
  const [{ x }, state] = step(...step(start, optimizer.init(start)));
  expectClose(x, expected, 1e-12);
  expect([state.step.item(), step.traceCount]).toEqual([2, 1]);
});

const adam = optim.adam();

test('float16 parameters survive small gradients', () => {
  const [params, gradients] = [
    [1, 1],
    [0, 1e-4],
  ].map((values) => tensor(values, { dtype: 'float16' }));
  const [next] = adam.update(params, gradients, adam.init(params));
  expect([next.dtype, next.toArray()]).toEqual(['float16', [1, 1 - 2 ** -10]]);
});

test.each([
  [() => nn.crossEntropy(row, ints([2])), /not the index of a class/],
  [() => nn.crossEntropy(row, ints([[0]])), /labels is int32\[1,1\], but must be int32\[1\]/],
  [() => nn.meanSquaredError(tensor([[1], [2]]), tensor([1, 2])), /float32\[2\], but must be float32\[2,1\]/],
  [() => nn.dropout(key, row, 1), /below 1/],
  [() => nn.attention(row, row, row, { heads: 3 }), /does not divide into 3 heads/],
  [() => optim.adam({ lr: 1 }), /learningRate/],
  [() => optim.sgd({}), /learningRate/],
  [() => optim.cosineDecay({ start: 1 }), /steps/],
  [() => adam.update({ w: row }, { w: bias }, adam.init({ w: row })), /gradients\.w is float32\[1\]/],
  [() => adam.update(row, row), /init\(\)/],
])('bad input %# names its cause', (action, message) => {
  expectError(action, 'INVALID_ARGUMENT', message);
});
