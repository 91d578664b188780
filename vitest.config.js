import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    maxWorkers: '100%',
    testTimeout: 120_000,
    hookTimeout: 120_000,
    env: { ORT_DISABLE_TELEMETRY: '1' },
    // Tests import the built package as users do, so Node loads it and Vite leaves it alone.
    server: { deps: { external: [/\/dist\//] } },
  },
});
