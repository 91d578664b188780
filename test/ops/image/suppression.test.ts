import { execute, image, stack, tensor, trace, vmap, zeros } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose, expectError, sample } from '../../support.js';

// The first two overlap by a third. The second has its corners swapped, and the last has no area.
const boxes = tensor([
  [0, 0, 1, 2],
  [1, 3, 0, 1],
  [5, 5, 6, 6],
  [0, 0, 0, 0],
]);
const scores = tensor([0.5, 0.75, 0.5, 0.25]);

test.each([
  [{}, [1, 0, 2, 3], [0.75, 0.5, 0.5, 0.25], 4],
  [{ iouThreshold: 0.3 }, [1, 2, 3], [0.75, 0.5, 0.25], 3],
  [{ scoreThreshold: 0.5 }, [1], [0.75], 1],
  [{ limit: 0 }, [], [], 0],
  [{ limit: 3, scoreThreshold: 0.5, pad: true }, [1, 0, 0], [0.75, 0, 0], 1],
  [{ softSigma: 0.5, iouThreshold: 0.1 }, [1, 2, 0, 3], [0.75, 0.5, 0.5 * Math.exp(-1 / 9), 0.25], 4],
])('nonMaxSuppression with %j', (options, indices, kept, count) => {
  const suppress = (...args) => image.nonMaxSuppression(...args, options);
  for (const result of [suppress(boxes, scores), trace(suppress)(boxes, scores)]) {
    expect([result.indices.toArray(), result.count.item()]).toEqual([indices, count]);
    expectClose(result.scores, kept);
  }
});

test.each([0, 0.5])('there may be no boxes when softSigma is %d', (softSigma) => {
  const suppress = trace((...args) => image.nonMaxSuppression(...args, { softSigma, limit: 3 }));
  expect(suppress(zeros([0, 4]), zeros([0])).indices.toArray()).toEqual([]);
});

test('CombinedNonMaxSuppression suppresses within each class, and pads', () => {
  const classes = tensor([
    [
      [0.5, 0.9],
      [0.75, 0],
      [0, 0],
      [0, 0],
    ],
  ]);
  const results = execute('CombinedNonMaxSuppression', [boxes.reshape([1, 4, 1, 4]), classes, 2, 3, 0.3, 0.1]);
  const expected = [
    [
      [
        [0, 0, 1, 1],
        [1, 1, 0, 1],
        [0, 0, 0, 0],
      ],
    ],
    [[0.9, 0.75, 0]],
    [[1, 0, 0]],
    [2],
  ];
  for (const [i, result] of results.entries()) expectClose(result, expected[i]);
});

test.each([
  [
    'padded suppression',
    [[9, 4], [9]],
    (...args) => image.nonMaxSuppression(...args, { limit: 9, pad: true, iouThreshold: 0.1 }).scores,
  ],
  [
    'CombinedNonMaxSuppression',
    [
      [2, 9, 3, 4],
      [2, 9, 3],
    ],
    (...args) => execute('CombinedNonMaxSuppression', [...args, 5, 15, 0.2, 0.4])[0],
  ],
])('vmap of %s lets each example keep its own number of boxes', (_, shapes, f) => {
  const examples = [1, 2, 3].map((seed) => shapes.map((shape) => sample(shape, { seed, low: 0 })));
  const batches = shapes.map((_, i) => stack(examples.map((args) => args[i])));
  expectClose(vmap(f)(...batches), stack(examples.map((args) => f(...args))));
});

test.each([
  [zeros([4, 5]), {}, /boxes must have shape/],
  [zeros([3, 4]), {}, /3 and 4 differ/],
  [boxes, { limit: -1 }, /must not be negative/],
  [boxes, { iouThreshold: 2 }, /must be from 0 to 1/],
  [boxes, { softSigma: -1 }, /must not be negative/],
])('bad input is refused (%#)', (corners, options, message) => {
  expectError(() => image.nonMaxSuppression(corners, scores, options), 'INVALID_ARGUMENT', message);
});
