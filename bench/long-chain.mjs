// Time and memory must grow in step with a graph. Each measurement is a process of its own, so that its peak is its own.
//   node bench/long-chain.mjs [graphdef | onnx | mlir-tf | stablehlo | run]...
import { execFileSync } from 'node:child_process';
import { add, mul, optimize, serialize, spec, tanh, tensor, trace } from 'tracegraph';

function chainOf(nodes) {
  return trace((x) => {
    let y = x;
    for (let i = 0; i < nodes; i += 4) y = add(mul(tanh(mul(y, x)), x), y);
    return y;
  });
}

function measure(job, nodes) {
  const start = performance.now();
  if (job === 'run') chainOf(nodes)(tensor([0.1, 0.2]));
  else serialize(optimize(chainOf(nodes).concrete(spec('float32', [2])).graph), job);
  return { seconds: (performance.now() - start) / 1000, megabytes: process.resourceUsage().maxRSS / 1024 };
}

const inChild = (job, nodes) => JSON.parse(execFileSync(process.execPath, [process.argv[1], '--child', job, nodes]));
const fastest = (job, nodes) => [1, 2, 3].map(() => inChild(job, nodes)).sort((a, b) => a.seconds - b.seconds)[0];

const jobs = process.argv.slice(2);
if (jobs[0] === '--child') console.log(JSON.stringify(measure(jobs[1], Number(jobs[2]))));
else {
  for (const job of jobs.length > 0 ? jobs : ['graphdef', 'onnx', 'mlir-tf', 'stablehlo', 'run']) {
    const [short, long] = ['10000', '100000'].map((nodes) => fastest(job, nodes));
    const times = `10,000 nodes ${short.seconds.toFixed(2)} s, 100,000 nodes ${long.seconds.toFixed(2)} s`;
    console.log(
      `${job}: ${times}, ${(long.seconds / short.seconds).toFixed(1)}×, peak ${long.megabytes.toFixed(0)} MB`,
    );
  }
}
