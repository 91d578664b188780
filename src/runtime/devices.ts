import { TracegraphError } from '../graph/errors.js';
import { didYouMean } from '../graph/suggest.js';

/** Somewhere that ONNX Runtime can run a session. */
export interface Device {
  readonly name: string;
  readonly executionProviders: readonly (string | object)[];
  /** What a machine must have, for when it does not. */
  readonly needs: string;
}

export const cpu: Device = { name: 'cpu', executionProviders: ['cpu'], needs: 'onnxruntime-node' };

export const builtinDevices: readonly Device[] = [
  cpu,
  {
    name: 'gpu',
    // In NHWC, its convolution gives wrong numbers for 6, 9, 15, … input channels.
    executionProviders: [{ name: 'webgpu', preferredLayout: 'NCHW' }],
    needs: 'a GPU with a Vulkan, Metal or Direct3D 12 driver',
  },
  {
    name: 'cuda',
    executionProviders: ['cuda'],
    needs: 'CUDA, cuDNN and the libraries that `ONNXRUNTIME_NODE_INSTALL=cuda12 npm rebuild onnxruntime-node` fetches',
  },
];

export function findDevice(devices: readonly Device[], name: string): Device {
  const device = devices.find((each) => each.name === name);
  if (device) return device;
  const names = devices.map((each) => each.name);
  throw new TracegraphError('NOT_FOUND', `there is no device named ${JSON.stringify(name)}`, {
    hint: didYouMean(String(name), names) ?? `the devices are ${names.join(', ')}`,
  });
}
