import { add, spec, tensor, trace, zeros } from 'tracegraph';
import { expect, test } from 'vitest';
import { collectWarnings } from '../api/plugins/support.js';

const one = tensor(1);
const DTYPES = ['int8', 'int16', 'int32', 'int64', 'uint8', 'float32', 'float64', 'bool'];
const many = (x) => Object.fromEntries(Array.from({ length: 30 }, (_, i) => [`w${i}`, i === 7 ? x : one]));

test.for([
  [
    (i) => [{ x: zeros([i, 3]), scale: one }, 'train'],
    "arguments[0].x changed from float32[4,3] to float32[5,3]. To trace it once, give trace() { signature: [{ x: spec('float32', [null, 3]), scale: spec('float32', []) }, 'train'] }",
  ],
  [(i) => [zeros(new Array(i).fill(1))], "{ signature: [spec('float32', null)] }"],
  [
    (i) => [many(zeros([i]))],
    "w7 changed from float32[4] to float32[5]. To trace it once, give trace() a signature that has spec('float32', [null]) there",
  ],
  [
    (i) => [one, { rate: i / 2 }],
    'arguments[1].rate changed from 2 to 2.5. Each plain number gets its own trace: pass tensor(2.5)',
  ],
  [(i) => [() => i], 'arguments[0] is a function that is made anew'],
  [(i) => [new Array(i).fill(one)], 'arguments[0] changed from an array of 4 to an array of 5'],
  [(i) => [zeros([], { dtype: DTYPES[i] })], 'changed from uint8[] to float32[]. Convert it to one dtype with cast()'],
] as const)('a function that keeps retracing warns once: %#', ([argumentsOf, explanation]) => {
  const warnings = collectWarnings();
  const step = trace(() => one, { name: 'step' });
  for (let i = 0; i < 7; i++) step(...argumentsOf(i));
  expect(warnings).toEqual([expect.stringMatching(/^"step" has been traced 6 times, last at .*retracing.test.ts/)]);
  expect(warnings[0]).toContain(explanation);
});

test('a few shapes, a signature, inlining and concrete functions are no cause to warn', () => {
  const warnings = collectWarnings();
  const [few, inlined, asked] = [1, 2, 3].map(() => trace((x) => x));
  const declared = trace((x) => x, { signature: [spec('float32', [null])] });
  for (let i = 0; i < 20; i++) {
    few(zeros([i % 5]));
    declared(zeros([i]));
    trace((x) => add(inlined(x), 1)).concrete(spec('float32', [i]));
    asked.concrete(spec('float32', [i]));
  }
  expect([warnings, declared.traceCount]).toEqual([[], 1]);
});
