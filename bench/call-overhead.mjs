// What tracegraph adds to a call of ONNX Runtime. Each is timed in turn, many times over, and its best round counts.
//   node bench/call-overhead.mjs
import { createRequire } from 'node:module';
import { add, matmul, mul, serialize, spec, sum, tanh, tensor, trace } from 'tracegraph';

const CALLS = 25;
const ROUNDS = 2000;

const x = tensor([
  [1, 2],
  [3, 4],
]);
const traced = trace((a, b) => add(a, b));
traced(x, x);

/** The same one-op model, called through the binding with nothing around it. */
function bareSession() {
  const { binding } = createRequire(import.meta.url)('onnxruntime-node/dist/binding.js');
  const matrix = spec('float32', [null, null]);
  const { buffer, byteOffset, byteLength } = serialize(traced.concrete(matrix, matrix).graph, 'onnx');
  const session = new binding.InferenceSession();
  session.loadModel(buffer, byteOffset, byteLength, { intraOpNumThreads: 1, enableCpuMemArena: false });
  const feed = { type: 'float32', dims: x.shape, data: x.dataSync(), location: 'cpu' };
  return () => session.run({ input_0: feed, input_1: feed }, { output: null }, {});
}

const calls = {
  'bare session': bareSession(),
  'traced call': () => traced(x, x),
  'eager add': () => add(x, x),
  'eager tanh': () => tanh(x),
  'eager matmul': () => matmul(x, x),
  'eager mul by a number': () => mul(x, 0.5),
  'eager sum over an axis': () => sum(x, { axis: 0 }),
};

const best = {};
for (let round = 0; round < ROUNDS; round++) {
  for (const [name, call] of Object.entries(calls)) {
    const start = performance.now();
    for (let i = 0; i < CALLS; i++) call();
    best[name] = Math.min(best[name] ?? Number.POSITIVE_INFINITY, ((performance.now() - start) * 1000) / CALLS);
  }
}
for (const [name, microseconds] of Object.entries(best)) {
  console.log(
    `${name.padEnd(24)} ${microseconds.toFixed(1).padStart(5)} µs  ${(microseconds / best['bare session']).toFixed(2)}×`,
  );
}
