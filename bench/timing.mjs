export const geometricMean = (ratios) =>
  Math.exp(ratios.reduce((sum, ratio) => sum + Math.log(ratio), 0) / ratios.length);

/** The median time of a call in milliseconds, after as long again to warm up. */
export async function medianMilliseconds(call, seconds = 0.5) {
  const sample = async () => {
    const times = [];
    for (const end = performance.now() + 1000 * seconds; times.length < 3 || performance.now() < end; ) {
      const start = performance.now();
      await call();
      times.push(performance.now() - start);
    }
    return times.sort((a, b) => a - b)[times.length >> 1];
  };
  await sample();
  return sample();
}
