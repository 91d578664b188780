// Exports a model with 400 MB of weights, whose text is longer than any string, and compares that with a plain write.
//   node bench/large-mlir.mjs
import { constants } from 'node:buffer';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fromBuffer, matmul, save, spec, trace } from 'tracegraph';

// A single constant, so that even its own text is too long for a string.
const WIDTH = 10_000;
const values = new Float32Array(WIDTH * WIDTH);
for (let i = 0; i < values.length; i++) values[i] = (i % 1009) / 1009;
const weights = fromBuffer(values, { dtype: 'float32', shape: [WIDTH, WIDTH] });
const { graph } = trace((x) => matmul(x, weights)).concrete(spec('float32', [1, WIDTH]));

const megabytes = (bytes) => `${(bytes / 1e6).toFixed(0)} MB`;
const folder = mkdtempSync(join(tmpdir(), 'tracegraph-'));
const path = join(folder, 'model');

async function measure(write) {
  const start = performance.now();
  await write();
  const result = { seconds: (performance.now() - start) / 1000, size: statSync(path).size };
  rmSync(path);
  return result;
}

try {
  const bytes = new Uint8Array(values.buffer);
  const plain = await measure(() => writeFile(path, [bytes, bytes], { flush: true }));
  console.log(`${megabytes(bytes.length)} of weights; the longest string is ${megabytes(constants.MAX_STRING_LENGTH)}`);
  for (const format of ['mlir-tf', 'stablehlo']) {
    const { seconds, size } = await measure(() => save(graph, path, { format }));
    const ratio = `${(seconds / plain.seconds).toFixed(1)}× a plain write of as many bytes`;
    const peak = megabytes(process.resourceUsage().maxRSS * 1024);
    console.log(`${format}: ${megabytes(size)} in ${seconds.toFixed(1)} s, ${ratio}, peak ${peak}`);
  }
} finally {
  rmSync(folder, { recursive: true });
}
