import { describe, expect, test } from 'vitest';
import { project } from './support.js';

const { cli } = project({
  'broken.cjs': `const dlopen = process.dlopen;
    process.dlopen = (module, path, ...rest) => {
      if (path.includes('onnxruntime')) throw new Error('libonnxruntime.so.1: cannot open shared object file');
      return dlopen(module, path, ...rest);
    };`,
});

describe.concurrent('doctor', () => {
  test('reports versions and devices, and says what each absent one needs', async () => {
    const { code, stdout } = await cli('doctor --json');
    const findings = Object.fromEntries(JSON.parse(stdout).map((each: { name: string }) => [each.name, each]));
    expect(code).toBe(0);
    expect(findings).toMatchObject({
      'Node.js': { detail: expect.stringContaining(process.versions.node) },
      'onnxruntime-node': { status: 'ok' },
      cpu: { status: 'ok' },
      cuda: { detail: expect.stringMatching(/needs CUDA|computes/) },
      koffi: { status: 'ok' },
    });
  });

  test('fails with the cause and the cure when ONNX Runtime does not load', async () => {
    const { code, stdout } = await cli('doctor', { NODE_OPTIONS: '--require ./broken.cjs' });
    expect(code).toBe(1);
    expect(stdout).toMatch(/onnxruntime-node +problem .* does not load: libonnxruntime.so.1: cannot open/);
    expect(stdout).toMatch(/To get onnxruntime-node:\n {2}ONNXRUNTIME_NODE_INSTALL=skip npm install /);
  });
});
