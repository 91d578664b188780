// Whether async calls leave the event loop free, and whether a parallel device's components overlap.
//   node bench/workers.mjs
import { deepStrictEqual } from 'node:assert';
import { availableParallelism } from 'node:os';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { setTimeout } from 'node:timers/promises';
import { configureWorkers, matmul, parallelDevice, random, sum, tanh, trace, withDevice } from 'tracegraph';

const w = random.normal(random.key(0), [512, 512]).div(Math.sqrt(512));
const batchOf = (seed) => random.normal(random.key(seed), [256, 512]);

function layers(x) {
  let y = x;
  for (let layer = 0; layer < 32; layer++) y = tanh(matmul(y, w));
  return sum(y, { axis: 1 });
}

function milliseconds(action) {
  const start = performance.now();
  action();
  return performance.now() - start;
}

/** The best time of each action, taking turns. */
function race(actions, rounds) {
  const times = Array.from({ length: rounds }, () => actions.map(milliseconds));
  return actions.map((_, i) => Math.min(...times.map((round) => round[i])));
}

const step = trace(layers, { threads: 1 });
const batches = [1, 2].map(batchOf);
const expected = batches.map((batch) => step(batch).toArray());

const both = parallelDevice(['cpu:0', 'cpu:1']);
const packed = both.pack(batches);
const together = () => withDevice(both, () => step(packed));
deepStrictEqual(
  both.unpack(together()).map((y) => y.toArray()),
  expected,
);
const [inTurn, atOnce] = race([() => batches.map((batch) => step(batch)), together], 20);
console.log(`${availableParallelism()} cores`);
console.log(
  `two components: ${inTurn.toFixed(0)} ms in turn, ${atOnce.toFixed(0)} ms at once, ${(atOnce / inTurn).toFixed(2)}×`,
);

const { workers } = configureWorkers();
await step.warmUp(batches[0]);
const delay = monitorEventLoopDelay({ resolution: 1 });
delay.enable();
await setTimeout(5);
const results = await Promise.all(Array.from({ length: 200 }, (_, i) => step.async(batches[i % 2])));
delay.disable();
for (const [i, y] of results.entries()) deepStrictEqual(y.toArray(), expected[i % 2]);
const [call, late] = [inTurn / 2, delay.percentile(99) / 1e6];
console.log(
  `200 async calls on ${workers} workers: one takes ${call.toFixed(0)} ms, the event loop's 99th percentile delay is ${late.toFixed(1)} ms, ${(late / call).toFixed(3)}×`,
);
