import {
  add,
  cond,
  describeOp,
  execute,
  grad,
  jvp,
  mul,
  opNames,
  scan,
  sin,
  spec,
  sub,
  sum,
  switchCase,
  trace,
} from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, ints, sample } from '../support.js';

const op = (name, inputs, attrs) => execute(name, inputs, attrs)[0];
const named = (names, row) => names.split(' ').map((name) => [name, { ...row, f: (...xs) => row.f(name, ...xs) }]);

/** Ops whose inputs are all differentiated, then any that are fixed. */
const plain = (names, shapes, { rest = [], attrs = {}, ...options } = {}) =>
  named(names, { shapes, ...options, f: (name, ...xs) => op(name, [...xs, ...rest], attrs) });

const matrix = [2, 3];
const image = [2, 5, 4, 2];
const volume = [1, 3, 4, 3, 2];
const window = { strides: [1, 2, 1, 1], padding: 'SAME' };
const window3d = { strides: [1, 1, 2, 1, 1], padding: 'SAME' };
const positive = { low: 0.2, high: 0.9 };
const places = ints([[2], [0]]);
const complex = (x, y) => op('Complex', [x, y]);
const parts = (z) => add(op('Real', [z]), mul(op('Imag', [z]), 0.5));
// complex64 has float32 parts, so its differences are coarser.
const onComplex = {
  shapes: [
    [2, 4],
    [2, 4],
  ],
  dtype: 'float32',
  low: 0.5,
  high: 1,
};

const rows = [
  ...plain('Abs Neg Exp Expm1 Square Sin Cos Tan Sinh Cosh Tanh Atan Asinh Sigmoid Erf Erfc', [matrix]),
  ...plain('Relu Relu6 LeakyRelu Elu Selu Softplus Softsign Softmax LogSoftmax L2Loss Identity', [matrix]),
  ...plain('Log Log1p Sqrt Rsqrt Reciprocal Asin Acos Atanh Erfinv Ndtri Lgamma Digamma', [matrix], positive),
  ...plain('Acosh', [matrix], { low: 1.5, high: 3 }),
  ...plain('AddV2 Sub Mul MulNoNan Maximum Minimum', [matrix, [2, 1]]),
  ...plain('Div RealDiv DivNoNan Mod FloorMod Pow Atan2 Xdivy Xlogy Xlog1py', [matrix, [3]], positive),
  ...plain('BiasAdd', [matrix, [3]]),
  ...plain('AddN Pack', [matrix, matrix]),
  ...plain('SoftmaxCrossEntropyWithLogits', [matrix], {
    rest: [op('Softmax', [sample(matrix, { dtype: 'float64' })])],
  }),
  ...plain('ClipByValue', [matrix], { rest: [-0.5, 0.5] }),
  ...plain('Sum Mean Prod Max Min', [[2, 3, 2]], { rest: [[0, 2]] }),
  ...plain('Cumsum Cumprod', [matrix], { rest: [1], attrs: { exclusive: true, reverse: true } }),
  ...plain('TopKV2 NthElement', [matrix], { rest: [2] }),
  ...plain('UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin', [[4, 2]], {
    rest: [ints([1, 0, 1, -1]), 2],
  }),
  ...plain('MatMul', [matrix, [2, 4]], { attrs: { transpose_a: true } }),
  ...plain(
    'BatchMatMulV2',
    [
      [2, 1, 2, 3],
      [3, 4, 3],
    ],
    { attrs: { adj_y: true } },
  ),
  ...plain('Reshape', [matrix], { rest: [[3, -1]] }),
  ...plain('BroadcastTo', [[2, 1]], { rest: [[4, 2, 3]] }),
  ...plain('Transpose', [[2, 3, 4]], { rest: [[1, 2, 0]] }),
  ...plain('ReverseV2', [matrix], { rest: [[1]] }),
  ...plain('ConcatV2', [matrix, [2, 1]], { rest: [1] }),
  ...plain('Slice', [matrix], {
    rest: [
      [0, 1],
      [1, -1],
    ],
  }),
  ...plain('UpdateSlice', [matrix, [1, 2]], { rest: [[1, 0]] }),
  ...plain('GatherV2', [matrix], { rest: [ints([2, 0, 2]), 1] }),
  ...plain('Conv2D DepthwiseConv2dNative', [image, [2, 3, 2, 3]], { attrs: { ...window, strides: [1, 2, 2, 1] } }),
  ...plain('Conv3D', [volume, [2, 2, 2, 2, 2]], { attrs: window3d }),
  ...plain('MaxPool AvgPool', [image], { attrs: { ...window, ksize: [1, 3, 2, 1] } }),
  ...plain('MaxPool3D AvgPool3D', [volume], { attrs: { ...window3d, ksize: [1, 2, 2, 2, 1] } }),
  ...plain('Cast', [matrix], { attrs: { DstT: 'float64' }, dtype: 'float32' }),
  ...named('PadV2', { shapes: [[3], []], f: (name, x, fill) => op(name, [x, [[1, 2]], fill]) }),
  ...named('SelectV2', { shapes: [matrix, [3]], f: (name, x, y) => op(name, [[[true], [false]], x, y]) }),
  ...named('TensorScatterAdd TensorScatterUpdate TensorScatterMax TensorScatterMin', {
    shapes: [
      [3, 2],
      [2, 2],
    ],
    f: (name, x, updates) => op(name, [x, places, updates]),
  }),
  ...named('Complex', { ...onComplex, f: (_, x, y) => parts(complex(x, y)) }),
  ...named('Real Imag ComplexAbs', { ...onComplex, f: (name, x, y) => op(name, [complex(x, y)]) }),
  ...named('Conj', { ...onComplex, f: (name, x, y) => parts(op(name, [complex(x, y)])) }),
  ...named('If', {
    shapes: [[], []],
    f: (_, x, y) =>
      cond(
        x.less(y),
        () => mul(x, y),
        () => sin(x),
      ),
  }),
  ...named('Case', { shapes: [[], []], f: (_, x, y) => switchCase(ints(1), [() => x, () => mul(x, y)]) }),
  ...named('Loop', { shapes: [[3], matrix], f: (_, x, xs) => add(...scan((h, row) => [mul(h, row), sin(h)], x, xs)) }),
];

test('every differentiable primitive has a row', () => {
  const covered = new Set(rows.map(([name]) => name));
  const needed = opNames()
    .map(describeOp)
    .filter(({ primitive, gradient }) => primitive && gradient === 'rule');
  expect(needed.map(({ name }) => name).filter((name) => !covered.has(name))).toEqual([]);
});

test.each(rows)('%s', (_, { f, shapes, dtype = 'float64', low, high }) => {
  const [step, tolerance] = dtype === 'float64' ? [1e-6, 1e-6] : [2 ** -7, 2e-3];
  const xs = shapes.map((shape, i) => sample(shape, { seed: i + 1, dtype, low, high }));
  const direction = shapes.map((shape, i) => sample(shape, { seed: i + 10, dtype }));
  const along = (gradients) => gradients.map((each, i) => sum(mul(each, direction[i]))).reduce((a, b) => add(a, b));
  // The sine makes the second derivative pass through the rule of a linear op too.
  const y = f(...xs);
  const weights = sample(y.shape, { seed: 20, dtype: y.dtype });
  const scalar = (args) => sum(mul(sin(f(...args)), weights)).cast(dtype);
  const slope = (args) => along(grad(scalar)(args));
  const all = (args) => [scalar, slope].map((g) => [g(args), along(grad(g)(args)), jvp(g, args, direction)[1]]);

  const known = trace(all);
  const unknown = trace(all, {
    signature: [
      shapes.map((shape) =>
        spec(
          dtype,
          shape.map(() => null),
        ),
      ),
    ],
  });
  const [ahead, behind] = [step, -step].map((h) => known(xs.map((x, i) => add(x, mul(direction[i], h)))));
  for (const results of [known(xs), unknown(xs)]) {
    for (const [order, [, ...derivatives]] of results.entries()) {
      const difference = sub(ahead[order][0], behind[order][0]).div(2 * step);
      for (const derivative of derivatives) expectClose(derivative, difference, tolerance);
    }
  }
});
