import fc from 'fast-check';
import {
  add,
  cond,
  grad,
  jvp,
  mul,
  nested,
  onesLike,
  RaggedTensor,
  segmentSum,
  spec,
  square,
  sum,
  type Tensor,
  tensor,
  trace,
  treeLeaves,
  treeMap,
  vjp,
  vmap,
  zerosLike,
} from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { expectError, ints } from '../../support.js';

const { at, concat, expandDims, fromLengths, fromPadded, fromSplits, gather, mergeAxes, ragged, raggedSpec, toPadded } =
  nested;

const flat = ragged([[1, 2, 3], [], [4, 5]]);
const deep = ragged([[[1], [2, 3]], [], [[4, 5], [], [6]]]);
const full = ragged([
  [1, 2, 3],
  [4, 5],
]);
const pairs = ragged(
  [
    [[1, 2]],
    [
      [3, 4],
      [5, 6],
    ],
  ],
  { raggedRank: 1 },
);

/** A spec that leaves every size open. */
const openSpec = (x) =>
  x instanceof RaggedTensor
    ? raggedSpec(openSpec(x.values))
    : spec(
        x.dtype,
        x.shape.map(() => null),
      );

describe.each([
  ['eager', (f, x) => f(x)],
  ['traced', (f, x) => trace(f)(x)],
  ['with unknown sizes', (f, x) => trace(f, { signature: [openSpec(x)] })(x)],
])('%s', (_, run) => {
  test.each([
    ['row lengths', flat, (x) => x.rowLengths(), [3, 0, 2]],
    ['row ids', deep, (x) => x.rowIds(), [0, 0, 2, 2, 2]],
    ['row sums', flat, (x) => segmentSum(x.flatValues, x.rowIds(), x.rowCount), [6, 0, 9]],
    ['a row', flat, (x) => at(x, -1), [4, 5]],
    ['an element', deep, (x) => at(x, 2, 0, 1), 5],
    ['the last of each row', full, (x) => at(x, {}, -1), [3, 5]],
    [
      'rows backwards',
      deep,
      (x) => at(x, { step: -2 }),
      [
        [[4, 5], [], [6]],
        [[1], [2, 3]],
      ],
    ],
    ['an inner slice', deep, (x) => at(x, {}, {}, { stop: 1 }), [[[1], [2]], [], [[4], [], [6]]]],
    ['a regular inner axis', pairs, (x) => at(x, {}, {}, 1), [[2], [4, 6]]],
    ['gathered rows', flat, (x) => gather(x, [2, 1, 2]), [[4, 5], [], [4, 5]]],
    ['rows at a matrix', full, (x) => gather(x, [[1], [0]]), [[[4, 5]], [[1, 2, 3]]]],
    [
      'gathered columns',
      full,
      (x) => gather(x, [1, 0], { axis: 1 }),
      [
        [2, 1],
        [5, 4],
      ],
    ],
    ['columns at a matrix', full, (x) => gather(x, [[1, 0]], { axis: 1 }), [[[2, 1]], [[5, 4]]]],
    ['joined rows', flat, (x) => concat([x, full]), [[1, 2, 3], [], [4, 5], [1, 2, 3], [4, 5]]],
    [
      'joined with a dense tensor',
      full,
      (x) => concat([tensor([[8], [9]]), x], { axis: 1 }),
      [
        [8, 1, 2, 3],
        [9, 4, 5],
      ],
    ],
    [
      'joined innermost',
      pairs,
      (x) => concat([x, x], { axis: -1 }),
      [
        [[1, 2, 1, 2]],
        [
          [3, 4, 3, 4],
          [5, 6, 5, 6],
        ],
      ],
    ],
    [
      'a new first axis',
      full,
      (x) => expandDims(x, 0),
      [
        [
          [1, 2, 3],
          [4, 5],
        ],
      ],
    ],
    ['a new second axis', full, (x) => expandDims(x, 1), [[[1, 2, 3]], [[4, 5]]]],
    [
      'a new last axis',
      full,
      (x) => expandDims(x, -1),
      [
        [[1], [2], [3]],
        [[4], [5]],
      ],
    ],
    ['merged inner axes', deep, (x) => mergeAxes(x, 1, 2), [[1, 2, 3], [], [4, 5, 6]]],
    [
      'a merged regular axis',
      pairs,
      (x) => mergeAxes(x, 1, 2),
      [
        [1, 2],
        [3, 4, 5, 6],
      ],
    ],
    ['all axes merged', deep, (x) => mergeAxes(x, 0, -1), [1, 2, 3, 4, 5, 6]],
    [
      'padded',
      flat,
      (x) => toPadded(x, { value: -1 }),
      [
        [1, 2, 3],
        [-1, -1, -1],
        [4, 5, -1],
      ],
    ],
    ['padded and cut', pairs, (x) => toPadded(x, { shape: [3, 1] }), [[[1, 2]], [[3, 4]], [[0, 0]]]],
    ['unpadded', flat, (x) => fromPadded(toPadded(x), x.rowLengths()), [[1, 2, 3], [], [4, 5]]],
    ['rows of rows', flat, (x) => fromLengths(x, [1, 2]), [[[1, 2, 3]], [[], [4, 5]]]],
    [
      'mapped',
      full,
      (x) => treeMap(add, x, treeMap(onesLike, x)),
      [
        [2, 3, 4],
        [5, 6],
      ],
    ],
    [
      'chosen by a branch',
      full,
      (x) =>
        cond(
          tensor(false),
          () => x,
          () => treeMap(zerosLike, x),
        ),
      [
        [0, 0, 0],
        [0, 0],
      ],
    ],
  ])('%s', (_, x, f, expected) => {
    expect(run(f, x).toArray()).toEqual(expected);
  });

  test('a gradient has the rows of its argument', () => {
    const loss = (x) => sum(square(at(x, {}, { start: 1 }).values));
    expect(run(grad(loss), flat).toArray()).toEqual([[0, 4, 6], [], [0, 10]]);
  });

  test.each([
    [(x) => at(x, 3), /out of range/],
    [(x) => at(x, {}, 0), /out of range for one of the rows/],
    [(x) => gather(x, [-1]), /out of range/],
    [(x) => fromSplits(x.values, [0, 4]), /hold all the values/],
    [(x) => fromSplits(x.values, [1, 5]), /start with 0/],
    [(x) => fromLengths(x.values, [6, -1]), /negative length/],
    [(x) => fromPadded(toPadded(x), [4, 0, 0]), /padded length/],
    [(x) => concat([x, full], { axis: 1 }), /numbers of rows/],
    [(x) => treeMap(add, x, ragged([[1], [2], [3, 4, 5]])), /differ in the lengths of their rows/],
    [(x) => at(x, 0, 0, 0), /none is left/],
    [(x) => at(x, { end: 1 }), /no option "end"/],
  ])('refuses %s', (f, message) => {
    expectError(() => run(f, flat), 'INVALID_ARGUMENT', message);
  });
});

test('it reports its type, and prints its rows', () => {
  expect([pairs.dtype, pairs.rank, pairs.shape]).toEqual(['float32', 3, [2, null, 2]]);
  expect(String(flat)).toBe('ragged float32[3,?] [ [ 1, 2, 3 ], [], [ 4, 5 ] ]');
  expect(ragged([]).shape).toEqual([0, null]);
  expect(ragged([[1n]]).dtype).toBe('int64');
  expect(treeLeaves(deep)).toEqual([deep.flatValues]);
});

test('one trace serves all row lengths', () => {
  const total = trace((x: RaggedTensor) => x.rowLengths(), { signature: [raggedSpec(spec('float32', [null]))] });
  expect([flat, full].map((x) => total(x).toArray())).toEqual([
    [3, 0, 2],
    [3, 2],
  ]);
  expect(total.traceCount).toBe(1);
});

test('tangents and cotangents are ragged too', () => {
  const f = (x) => treeMap(square, x);
  const ones = treeMap(onesLike, full);
  expect(jvp(f, full, ones)[1].toArray()).toEqual([
    [2, 4, 6],
    [8, 10],
  ]);
  expect(vjp(f, full)[1](ones).toArray()).toEqual([
    [2, 4, 6],
    [8, 10],
  ]);
});

test('the examples of a batch may share a ragged tensor, but not vary in one', () => {
  const scaled = (k: Tensor, x: RaggedTensor) => mul(k, sum(x.flatValues));
  expect(vmap(scaled, { inAxes: [0, null] })(tensor([1, 2]), full).toArray()).toEqual([15, 30]);
  const lengthsMatch = fromSplits(tensor([1, 2]), ints([0, 2]));
  expectError(() => vmap((x) => x.values)(lengthsMatch), 'INVALID_ARGUMENT', /cannot be mapped over/);
});

test('data that is not nested evenly is refused', () => {
  expectError(() => ragged([[1, [2]]]), 'INVALID_ARGUMENT', /has 1 where a list is due/);
  const cycle = [];
  cycle.push(cycle);
  expectError(() => ragged(cycle), 'RESOURCE_EXHAUSTED', /holds itself/);
});

test('slicing each row agrees with slicing arrays', () => {
  const bound = fc.option(fc.integer({ min: -5, max: 5 }), { nil: undefined });
  const rows = fc.array(fc.array(fc.nat(9), { maxLength: 4 }), { maxLength: 4 });
  const property = fc.property(rows, bound, bound, fc.integer({ min: 1, max: 3 }), (data, start, stop, step) => {
    const expected = data.map((row) => row.slice(start, stop).filter((_, i) => i % step === 0));
    expect(at(ragged(data), {}, { start, stop, step }).toArray()).toEqual(expected);
    expect(at(ragged(data), {}, { step: -1 }).toArray()).toEqual(data.map((row) => row.toReversed()));
  });
  fc.assert(property, { seed: 1, numRuns: 40 });
});
