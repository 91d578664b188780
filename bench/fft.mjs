// A Fourier transform must grow as n log n, whatever the factors of n. Each row transforms about 2^18 numbers, and is
// timed against one complex multiplication of as many.
//   node bench/fft.mjs
import { abs, complex, fft, ifft, max, mul, random, sub } from 'tracegraph';

function fastest(action) {
  action();
  const times = Array.from({ length: 15 }, () => {
    const start = performance.now();
    action();
    return performance.now() - start;
  });
  return Math.min(...times);
}

for (const length of [64, 400, 1024, 10007, 2 ** 14, 2 ** 18]) {
  const shape = [Math.round(2 ** 18 / length), length];
  const z = complex(random.normal(random.key(0), shape), random.normal(random.key(1), shape));
  const [transform, product] = [fastest(() => fft(z)), fastest(() => mul(z, z))];
  const error = max(abs(sub(ifft(fft(z)), z))).item();
  const times = `${transform.toFixed(1)} ms, ${(transform / product).toFixed(1)}× a product`;
  console.log(`length ${length}: ${times}, round trip within ${error.toExponential(1)}`);
}
