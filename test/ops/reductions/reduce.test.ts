import fc from 'fast-check';
import {
  all,
  any,
  cumLogSumExp,
  cumprod,
  cumsum,
  execute,
  grad,
  logSoftmax,
  logSumExp,
  max,
  mean,
  min,
  mul,
  norm,
  ones,
  prod,
  softmax,
  spec,
  std,
  sum,
  tensor,
  trace,
  variance,
  zeros,
} from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { expectClose, expectError, ints } from '../../support.js';

const NAN = Number.NaN;
const gradientOf = (f, values) => grad((x) => sum(f(x)))(tensor(values));
const crossEntropy = (logits, labels) => execute('SparseSoftmaxCrossEntropyWithLogits', [logits, ints(labels)])[0];

// biome-ignore format: a row for each case
test.each([
  ['the sum of nothing', () => sum(zeros([2, 0]), { axis: -1 }), [0, 0]],
  ['no axes', () => sum(tensor([1, 2]), { axis: [] }), [1, 2]],
  ['the mean of nothing', () => mean(zeros([0])), NAN],
  ['an integer mean', () => mean(ints([-3, -4])), -3],
  ['an integer mean whose sum overflows', () => mean(ints([2 ** 31 - 1, 2 ** 31 - 1])), 2 ** 31 - 1],
  ['a float16 mean whose sum overflows', () => mean(tensor([60000, 60000], { dtype: 'float16' })), 60000],
  ['the largest of nothing', () => max(zeros([0])), -Infinity],
  ['NaN anywhere', () => max(tensor([[NAN, 1], [1, NAN], [-Infinity, Infinity]]), { axis: 1 }), [NAN, NAN, Infinity]],
  ['all of nothing', () => all(zeros([0], { dtype: 'bool' })), 1],
  ['any', () => any(tensor([[true], [false]], { dtype: 'bool' }), { axis: 1, keepDims: true }), [[1], [0]]],
  ['the gradient of tied maxima', () => gradientOf(max, [2, 1, 2]), [0.5, 0, 0.5]],
  ['the gradient of a product with a zero', () => gradientOf(prod, [2, 0, 3]), [0, 6, 0]],
  ['a sample variance', () => variance(tensor([1, 2, 3]), { correction: 1 }), 1],
  ['std, far from 0', () => std(tensor([1e6 - 2, 1e6 + 2])), 2],
  ['logSumExp', () => logSumExp(tensor([[1000, 1000], [-Infinity, -Infinity]]), { axis: 1 }), [1000 + Math.LN2, -Infinity]],
  ['a 3-norm', () => norm(tensor([3, -4, 5]), { order: 3 }), 6],
  ['the gradient of a norm of 0', () => gradientOf(norm, [0, 0]), [0, 0]],
  ['a masked softmax', () => softmax(tensor([[0], [0], [-Infinity]]), { axis: 0 }), [[0.5], [0.5], [0]]],
  ['logSoftmax, past underflow', () => logSoftmax(tensor([0, -1000])), [0, -1000]],
  ['cross-entropy beside a masked class', () => crossEntropy(tensor([[0, 0, -Infinity]]), [1]), [Math.LN2]],
  ['cumsum', () => cumsum(tensor([1, 2, 3]), { exclusive: true, reverse: true }), [5, 3, 0]],
  ['cumprod', () => cumprod(tensor([[1, 2], [3, 4]]), { axis: 0, exclusive: true, reverse: true }), [[3, 4], [1, 1]]],
  ['cumprod, in order', () => cumprod(tensor([1e-30, 1e30, 1e30, 0])), [0, 1, 1e30, 0]],
  ['cumprod of nothing', () => cumprod(zeros([2, 0])), [[], []]],
  ['cumLogSumExp', () => cumLogSumExp(tensor([-Infinity, 1000, 1000])), [-Infinity, 1000, 1000 + Math.LN2]],
  ['the gradient of cumLogSumExp', () => gradientOf(cumLogSumExp, [-Infinity, 1, 1]), [0, 1.5, 0.5]],
])('%s', (_, compute, expected) => {
  expectClose(compute(), expected);
});

test.each([[[1_000_000]], [[999_983]], [[250_000, 4]], [[100, 100, 100]]])(
  'a long sum of %j keeps its digits',
  (shape) => {
    const x = mul(ones(shape), 0.1);
    const unsized = trace(mean, {
      signature: [
        spec(
          'float32',
          shape.map(() => null),
        ),
      ],
    });
    for (const f of [mean, trace(mean), unsized]) expectClose(mul(f(x), 10), 1, 2e-5);
  },
);

describe.each([8, 16, 32, 64].flatMap((bits) => [[`int${bits}`, bits] as const, [`uint${bits}`, bits] as const]))(
  '%s',
  (dtype, bits) => {
    const wrap = (value) => (dtype.startsWith('u') ? BigInt.asUintN : BigInt.asIntN)(bits, value);
    const integers = fc.array(fc.bigInt(0n, 2n ** BigInt(bits) - 1n).map(wrap), { minLength: 1, maxLength: 6 });

    test.each([
      ['sums', sum, cumsum, (a, b) => wrap(a + b)],
      ['products', prod, cumprod, (a, b) => wrap(a * b)],
      ['maxima', max, undefined, (a, b) => (a - b > 0n ? a : b)],
      ['minima', min, undefined, (a, b) => (a - b < 0n ? a : b)],
    ])('%s are exact', (_, reduce, scan, combine) => {
      const property = fc.property(integers, (values) => {
        const x = tensor(values, { dtype });
        for (const f of [reduce, scan ?? reduce]) expect(BigInt(f(x).dataSync().at(-1))).toBe(values.reduce(combine));
      });
      fc.assert(property, { seed: 1, numRuns: 20 });
    });
  },
);

test.each([
  ['an axis out of range', () => sum(zeros([2]), { axis: 1 }), /axis 1 is out of range/],
  ['an axis named twice', () => sum(zeros([2]), { axis: [0, -1] }), /twice/],
  ['an unknown option', () => sum(zeros([2]), { axes: 0 }), /axes/],
  ['the variance of integers', () => variance(ints([1])), /cast/],
  ['a label that is no class', () => crossEntropy(zeros([1, 2]), [2]), /label/],
])('%s is refused', (_, compute, message) => {
  expectError(compute, 'INVALID_ARGUMENT', message);
});
