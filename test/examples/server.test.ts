import { div, greater, spec, trace } from 'tracegraph';
import { expect, test } from 'vitest';
import { serve } from './server-process.js';

const vector = spec('float32', ['n']);

test('answers in rows and in columns, refuses bad requests, and counts them', async () => {
  const model = trace(({ a, b }) => ({ ratio: div(a, b), above: greater(a, b) }));
  const { origin, post, metrics } = await serve(model.concrete({ a: vector, b: vector }).graph, '--max-bytes', '100');
  expect(origin).toMatch('http://127.0.0.1:');
  for (const [body, expected] of [
    [
      '{"instances":[{"a":6,"b":3},{"a":0,"b":0}]}',
      '200 {"predictions":[{"ratio":2,"above":true},{"ratio":NaN,"above":false}]}',
    ],
    [
      '{"signature_name":"serving_default","inputs":{"a":[1],"b":[2]}}',
      '200 {"outputs":{"ratio":[0.5],"above":[false]}}',
    ],
    ['{"inputs":', /^400 .*not JSON/],
    ['null', /^400 .*either/],
    ['{"inputs":[1]}', /^400 .*name the inputs: a, b/],
    ['{"inputs":{"a":[1]}}', /^400 .*b.* is missing"\}$/],
    ['{"inputs":{"a":[[1]],"b":["x"]}}', /^400 .*holds numbers/],
    ['{"instances":[{"a":1,"b":1},{"a":1,"c":1}]}', /^400 /],
    ['{"signature_name":"other","inputs":{}}', /^400 .*only the signature/],
    [' '.repeat(100_000), /^413 .*100 bytes/],
  ] as const) {
    expect(await post(body)).toMatch(expected);
  }
  expect(await post('{}', '/v1/models/other:predict')).toMatch(/^404 /);
  expect(await metrics()).toMatch(
    /tracegraph_runs_total\{device="cpu"\} 2\n.*server_request_seconds_count\{status="400"\} 7/s,
  );
});

test('a lone input and a lone output go without their names', async () => {
  const { post } = await serve(trace((x) => x.neg()).concrete(vector).graph);
  const replies = await Promise.all([post('{"instances":[1,2]}'), post('{"inputs":[3]}')]);
  expect(replies).toEqual(['200 {"predictions":[-1,-2]}', '200 {"outputs":[-3]}']);
});
