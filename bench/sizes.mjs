// What fusion gains at other sizes, known or not: our time over that of the same graph as one session, unoptimised.
//   node bench/sizes.mjs
import { maximum, random, spec, tensor, trace, whileLoop } from 'tracegraph';
import { medianMilliseconds } from './timing.mjs';

const round = (x, y) => maximum(x.mul(y).add(0.25).abs().sub(y).mul(0.5), x);
const steps = ([i, x]) => [i.add(1), x.add(x.tanh().mul(0.001))];

const WORKLOADS = {
  '4 ops': [(x, y) => x.mul(y).sub(x).tanh().add(y), [1, 30, 1000]],
  '19 ops': [(x, y) => round(round(round(x, y).tanh(), y), x), [1000, 50_000, 500_000]],
  '500 iterations': [(x) => whileLoop(([i]) => i.less(500), steps, [tensor(0), x])[1], [1, 30, 500]],
};

const rows = [];
for (const [workload, [f, batches]] of Object.entries(WORKLOADS)) {
  for (const batch of batches) {
    const args = random.split(random.key(0)).map((key) => random.uniform(key, [batch, 6]));
    const open = spec('float32', ['batch', 6]);
    const times = [];
    for (const options of [{ optimize: false }, {}, { signature: [open, open] }]) {
      const call = trace((x, y) => f(x, y), options);
      times.push(await medianMilliseconds(() => call(...args), 0.2));
    }
    const [known, unknown] = times.slice(1).map((time) => Number((time / times[0]).toPrecision(2)));
    rows.push({ workload, shape: `${batch} × 6`, known, unknown });
  }
}
console.table(rows);
