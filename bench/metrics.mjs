// What the library's own metrics add to a tiny call: all that one call does for them, timed alone, over the whole call.
//   node bench/metrics.mjs
import { add, mul, sub, tanh, tensor, trace } from 'tracegraph';
import { traceCacheHits } from '../dist/src/monitoring/builtin.js';
import { RunMeter } from '../dist/src/monitoring/run-meter.js';

const tiny = trace((x, y) => sub(tanh(add(mul(x, y), x)), y));
const x = tensor([1, 2, 3, 4]);
const meter = new RunMeter('cpu');

function nanoseconds(action, repeats) {
  const start = performance.now();
  for (let i = 0; i < repeats; i++) action();
  return ((performance.now() - start) * 1e6) / repeats;
}

function measure() {
  traceCacheHits.increment();
  meter.stop(meter.start());
}

const rounds = Array.from({ length: 300 }, () => [nanoseconds(() => tiny(x, x), 200), nanoseconds(measure, 20_000)]);
const [call, metrics] = [0, 1].map((column) => Math.min(...rounds.map((round) => round[column])));
console.log(`call ${call.toFixed(0)} ns, metrics ${metrics.toFixed(0)} ns: ${((100 * metrics) / call).toFixed(2)}%`);
