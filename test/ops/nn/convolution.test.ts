import fc from 'fast-check';
import {
  cast,
  conv1d,
  conv2d,
  conv3d,
  convTranspose1d,
  convTranspose2d,
  convTranspose3d,
  depthwiseConv2d,
  execute,
  grad,
  mul,
  ones,
  spec,
  square,
  stack,
  sum,
  tensor,
  trace,
  transpose,
  unstack,
  vjp,
  vmap,
  zeros,
} from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { doubles, expectClose, expectError, sample } from '../../support.js';

const times = (count, f) => Array.from({ length: count }, (_, i) => f(i));
const total = (count, f) => times(count, f).reduce((a, b) => a + b, 0);

/** The definition of conv2d, on nested arrays. */
function convolveByHand(images, filter, { strides, dilations, padding }) {
  const [inputs, outputs] = [filter[0][0].length, filter[0][0][0].length];
  const groups = images[0][0][0].length / inputs;
  const [rows, columns] = [0, 1].map((axis) => {
    const [size, taps] = [images[0], filter].map((x) => (axis === 0 ? x : x[0]).length);
    const span = (taps - 1) * dilations[axis] + 1;
    const needed = Math.max((Math.ceil(size / strides[axis]) - 1) * strides[axis] + span - size, 0);
    const [before, after] = { valid: [0, 0], same: [needed >> 1, (needed + 1) >> 1] }[padding] ?? padding[axis];
    const stops = Math.floor((size + before + after - span) / strides[axis]) + 1;
    return times(stops, (stop) => times(taps, (tap) => stop * strides[axis] + tap * dilations[axis] - before));
  });
  const pixel = (image, ys, xs) =>
    times(outputs, (o) => {
      const first = Math.floor((o * groups) / outputs) * inputs;
      const tap = (i, j) => total(inputs, (c) => (image[ys[i]]?.[xs[j]]?.[first + c] ?? 0) * filter[i][j][c][o]);
      return total(ys.length, (i) => total(xs.length, (j) => tap(i, j)));
    });
  return images.map((image) => rows.map((ys) => columns.map((xs) => pixel(image, ys, xs))));
}

const between = (min, max) => fc.integer({ min, max });
const pairOf = (each) => fc.tuple(each, each);

const convolutions = fc
  .record({
    size: pairOf(between(5, 8)),
    window: pairOf(between(1, 3)),
    channels: pairOf(between(1, 2)),
    groups: between(1, 3),
    strides: pairOf(between(1, 3)),
    dilations: pairOf(between(1, 2)),
    padding: fc.oneof(fc.constantFrom('same', 'valid'), pairOf(pairOf(between(0, 2)))),
    dtype: fc.constantFrom('float32', 'float64'),
  })
  .map(({ size, window, channels: [inputs, outputs], groups, dtype, ...options }) => ({
    x: sample([2, ...size, inputs * groups], { dtype }),
    w: sample([...window, inputs, outputs * groups], { dtype, seed: 2 }),
    options,
  }));

const holdsForAll = (numRuns, check) => fc.assert(fc.property(convolutions, check), { seed: 1, numRuns });
const dot = (x, y) => sum(mul(x, y));

describe('conv2d', () => {
  test('follows its definition', () =>
    holdsForAll(40, ({ x, w, options }) => {
      const expected = convolveByHand(x.toArray(), w.toArray(), options);
      expectClose(conv2d(x, w, options), expected, x.dtype === 'float64' ? 1e-12 : 1e-5);
    }));

  test('has its transposes as its gradients', () =>
    holdsForAll(25, ({ x, w, options }) => {
      const [y, pull] = vjp((both) => conv2d(...both, options), [x, w]);
      const dy = sample(y.shape, { seed: 3, dtype: y.dtype });
      const [dx, dw] = pull(dy);
      expectClose(dot(dx, x), dot(dy, y), 1e-4);
      expectClose(dot(dw, w), dot(dy, y), 1e-4);
    }));

  test('gives the same values and gradients when the sizes are unknown', () =>
    holdsForAll(8, ({ x, w, options }) => {
      const f = (a, b) => [conv2d(a, b, options), ...grad((both) => sum(square(conv2d(...both, options))))([a, b])];
      const signature = [spec(x.dtype, [null, null, null, x.dim(3)]), spec(w.dtype, w.shape)];
      const expected = f(x, w);
      for (const [i, result] of trace(f, { signature })(x, w).entries()) expectClose(result, expected[i], 1e-4);
    }));

  test.each([[[0, null]], [[null, 0]], [[0, 0]]])(
    'is batched without a loop along %j, with its gradients',
    (inAxes) => {
      const f = (x, w) => grad((both) => sum(square(conv2d(...both, { strides: 2, padding: 'same' }))))([x, w]);
      const args = [
        [2, 5, 4, 2],
        [3, 2, 2, 3],
      ].map((shape, i) => sample(inAxes[i] === 0 ? [3, ...shape] : shape));
      const batched = trace(vmap(f, { inAxes })).concrete(...args);
      const alone = times(3, (n) => f(...args.map((x, i) => (inAxes[i] === 0 ? unstack(x)[n] : x))));
      for (const [i, result] of batched(...args).entries())
        expectClose(result, stack(alone.map((each) => each[i])), 1e-4);
      expect(batched.graph.nodes.map(({ op }) => op)).not.toContain('Loop');
    },
  );

  test('takes channels first', () => {
    const [x, w] = [sample([2, 5, 6, 3]), sample([2, 3, 3, 4])];
    const attrs = { strides: [1, 1, 2, 1], padding: 'SAME', data_format: 'NCHW' };
    const [y] = execute('Conv2D', [transpose(x, [0, 3, 1, 2]), w], attrs);
    expectClose(transpose(y, [0, 2, 3, 1]), conv2d(x, w, { strides: [2, 1], padding: 'same' }));
  });

  test.each(['float16', 'int32'])('computes in %s', (dtype) => {
    const y = conv2d(ones([1, 2, 2, 3], { dtype }), ones([2, 2, 3, 1], { dtype }));
    expect([y.dtype, y.item()]).toEqual([dtype, 12]);
  });

  test('takes an empty batch, whose filter gets zeros', () => {
    const [x, w] = [zeros([0, 4, 4, 2]), sample([3, 3, 2, 5])];
    expect(conv2d(x, w).shape).toEqual([0, 2, 2, 5]);
    expectClose(grad((filter) => sum(conv2d(x, filter)))(w), zeros(w.shape));
  });
});

test('conv1d does not flip its filter', () => {
  const y = conv1d(tensor([1, 2, 3, 4], { shape: [1, 4, 1] }), tensor([10, 1], { shape: [2, 1, 1] }), {
    padding: 'same',
  });
  expect([...y.dataSync()]).toEqual([12, 23, 34, 40]);
});

test('conv3d pads explicitly', () => {
  const y = conv3d(ones([1, 2, 2, 2, 1]), ones([2, 2, 2, 1, 1]), {
    padding: [
      [1, 0],
      [0, 0],
      [0, 1],
    ],
  });
  expect([y.shape, [...y.dataSync()]]).toEqual([
    [1, 2, 1, 2, 1],
    [4, 2, 8, 4],
  ]);
});

test('depthwiseConv2d keeps the outputs of a channel together', () => {
  const filter = doubles([
    [
      [
        [1, 2],
        [3, 4],
      ],
    ],
  ]);
  expect([...depthwiseConv2d(doubles([[[[1, 10]]]]), filter).dataSync()]).toEqual([1, 2, 30, 40]);
});

test.each([
  [convTranspose1d, conv1d, [3], { strides: 2 }, [7]],
  [convTranspose1d, conv1d, [3], { strides: 2, outputSize: [8] }, [8]],
  [convTranspose2d, conv2d, [3, 2], { strides: 2, padding: 'same' }, [6, 4]],
  [convTranspose2d, conv2d, [3, 2], { dilations: 2, padding: 1 }, [5, 4]],
  [convTranspose3d, conv3d, [2, 2, 3], { strides: [1, 2, 2], padding: 1 }, [2, 3, 5]],
])('a transposed convolution is the gradient of the plain one (%#)', (spread, convolve, sizes, options, grown) => {
  const { outputSize: _, ...plain } = options;
  const [x, w] = [sample([2, ...sizes, 3]), sample([...sizes.map(() => 3), 2, 3], { seed: 2 })];
  expectClose(spread(x, w, options), vjp((y) => convolve(y, w, plain), zeros([2, ...grown, 2]))[1](x));
});

describe('bad input', () => {
  const [x, w] = [sample([1, 4, 4, 3]), sample([3, 3, 3, 2])];
  const anySize = { signature: [spec('float32', [1, null, null, 3])] };

  test.each([
    [() => conv2d(sample([4, 4, 3]), w), /rank 4.*\[batch, height, width, channels\]/s],
    [() => conv2d(x, sample([3, 3, 2, 2])), /has 3 channels, but the filter takes 2/],
    [() => conv2d(x, cast(w, 'float64')), /cast/],
    [() => conv2d(x, w, { dilations: 2 }), /window of 5 does not fit in a size of 4/],
    [() => trace((y) => conv2d(y, w, { strides: 2 }), anySize)(sample([1, 2, 2, 3])), /does not fit/],
    [() => conv2d(x, w, { strides: 0 }), /strides must be a positive integer or a list of 2/],
    [() => conv2d(x, w, { padding: 'SAME' }), /padding must be 'same', 'valid'/],
    [() => conv2d(x, w, { stride: 2 }), /no option "stride".*strides/s],
    [() => convTranspose2d(sample([1, 2, 2, 2]), w, { outputSize: [9, 9] }), /sizes 7 and 2 differ/],
  ])('is refused (%#)', (action, message) => void expectError(action, 'INVALID_ARGUMENT', message));
});
