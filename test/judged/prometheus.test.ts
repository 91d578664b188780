import { spawnSync } from 'node:child_process';
import { spec, trace } from 'tracegraph';
import { expect, test } from 'vitest';
import { serve } from '../examples/server-process.js';

test("promtool accepts the example server's metrics", async () => {
  const { post, metrics } = await serve(trace((x) => x.neg()).concrete(spec('float32', [null])).graph);
  for (const body of ['{"instances":[1]}', '{}']) await post(body);
  const input = await metrics();
  expect(input).toContain('tracegraph_run_seconds_bucket');
  const checked = spawnSync(process.env.PROMTOOL ?? 'promtool', ['check', 'metrics'], { input, encoding: 'utf8' });
  expect(checked).toMatchObject({ status: 0, stdout: '', stderr: '' });
});
