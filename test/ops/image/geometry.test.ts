import { grad, image, mul, spec, sum, tensor, trace, vjp, vmap, zeros } from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { expectClose, expectError, ints, sample } from '../../support.js';

const grey = (rows, dtype = 'float32') => tensor(rows.flat(), { dtype, shape: [rows.length, rows[0].length, 1] });
const expectPixels = (actual, expected) => expectClose(actual.reshape([-1]), expected.flat());
const METHODS = ['bilinear', 'nearest', 'bicubic', 'area', 'lanczos3', 'lanczos5', 'gaussian', 'mitchellcubic'];

describe('resize', () => {
  test.each([
    [[0, 4], {}, [0, 1, 3, 4]],
    [[0, 3], { alignCorners: true }, [0, 1, 2, 3]],
    [[1, 2], { method: 'nearest' }, [1, 1, 2, 2]],
    [[1, 2, 3], { method: 'nearest' }, [1, 3]],
    [[3, 6, 9], { method: 'area' }, [4, 8]],
    [[1, 2, Number.NaN, 4], { method: 'area' }, [1.5, Number.NaN]],
    [[0, 0, 7, 0], {}, [0, 3.5]],
    [[0, 0, 7, 0], { antialias: true }, [1, 3]],
  ])('%j with %j', (pixels, options, expected) => {
    expectPixels(image.resize(grey([pixels]), [1, expected.length], options), expected);
  });

  test('keeps a flat area of integers exact', () => {
    const white = tensor(new Uint8Array(35).fill(255), { shape: [5, 7, 1] });
    expect(new Set(image.resize(white, [13, 11]).dataSync())).toEqual(new Set([255]));
  });

  test.each(METHODS)('%s has its transpose as its gradient, and takes sizes that come late', (method) => {
    const [x, dy] = [sample([2, 5, 7, 2]), sample([2, 8, 3, 2], { seed: 2 })];
    const [y, pull] = vjp((images) => image.resize(images, [8, 3], { method }), x);
    expectClose(sum(mul(pull(dy), x)), sum(mul(dy, y)), 1e-4);
    const signature = [spec('float32', [null, null, null, null]), spec('int32', [2])];
    expectClose(trace((images, size) => image.resize(images, size, { method }), { signature })(x, ints([8, 3])), y);
    expectClose(vmap((one) => image.resize(one, [8, 3], { method }))(x), y);
  });

  test('takes an empty batch', () => {
    expect(grad((x) => sum(image.resize(x, [3, 3])))(zeros([0, 5, 5, 2])).shape).toEqual([0, 5, 5, 2]);
  });
});

const square = grey([
  [1, 2],
  [3, 4],
]);

test.each([
  [[0, 0, 1, 1], [3, 2], {}, [1, 2, 2, 3, 3, 4]],
  [[0, 1, 1, 0], [2, 2], {}, [2, 1, 4, 3]],
  [[0, 0, 1, 1], [1, 1], {}, [2.5]],
  [[0, 0, 1, 1], [1, 1], { method: 'nearest' }, [4]],
  [[0, 0, 2, 1], [3, 1], { fill: -1 }, [1.5, 3.5, -1]],
])('cropAndResize of %j to %j with %j', (box, size, options, expected) => {
  expectPixels(image.cropAndResize(square, tensor([box]), size, options), expected);
});

test.each([
  [{ fill: 9 }, [3, 9, 9]],
  [{ outside: 'nearest' }, [3, 3, 3]],
  [{ outside: 'reflect' }, [3, 3, 2]],
  [{ method: 'nearest', size: [1, 2] }, [3, 0]],
])('transform shifts by two with %j', (options, expected) => {
  expectPixels(image.transform(grey([[1, 2, 3]]), tensor([1, 0, 2, 0, 1, 0, 0, 0]), options), expected);
});

test('extractPatches flattens by row, column and channel', () => {
  const patches = image.extractPatches(
    grey(
      [
        [1, 2, 3, 4],
        [5, 6, 7, 8],
      ],
      'uint8',
    ),
    { window: 2 },
  );
  expect(patches.toArray()).toEqual([
    [
      [1, 2, 5, 6],
      [3, 4, 7, 8],
    ],
  ]);
});

test.each(['float32', 'int32'])('dilate of %s passes over the padding', (dtype) => {
  expectPixels(image.dilate(grey([[-5, -1, -9]], dtype), grey([[0, 2]], dtype), { padding: 'same' }), [1, -1, -9]);
});

const whole = tensor([[0, 0, 1, 1]]);

test.each([
  [() => image.resize(zeros([4, 4]), [2, 2]), /\[height, width, channels\] or a batch/],
  [() => image.resize(square, [0, 2]), /must be positive/],
  [() => trace((size) => image.resize(square, size))(ints([2, -1])), /must be positive/],
  [() => image.resize(square, [2, 2, 1]), /size must have shape \[2\]/],
  [() => image.resize(square, [2, 2], { method: 'cubic' }), /method must be one of/],
  [() => image.resize(square, [2, 2], { antialias: true, alignCorners: true }), /cannot align corners/],
  [() => image.cropAndResize(zeros([2, 2, 2, 1]), whole, [2, 2]), /needs indices/],
  [() => image.cropAndResize(square, whole, [2, 2], { indices: ints([1]) }), /not that of an image/],
  [() => image.cropAndResize(square, tensor([[0, 0, 1, Number.NaN]]), [2, 2]), /must be finite/],
  [() => image.transform(square, zeros([3, 3])), /transforms must have shape/],
])('bad input is refused (%#)', (action, message) => void expectError(action, 'INVALID_ARGUMENT', message));
