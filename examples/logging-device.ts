// A custom device that prints each op that lands on it, and leaves the work to the CPU.
//   npx jiti examples/logging-device.ts
import {
  customDevice,
  type DeviceTensor,
  grad,
  matmul,
  sum,
  Tensor,
  tanh,
  tensor,
  trace,
  withDevice,
} from 'tracegraph';

class Logged implements DeviceTensor {
  constructor(readonly value: Tensor) {}

  get dtype() {
    return this.value.dtype;
  }

  shape() {
    return this.value.shape as number[];
  }
}

const types = (tensors: readonly Tensor[]) => tensors.map(({ dtype, shape }) => `${dtype}[${shape}]`).join(', ');

const logging = customDevice<Logged>({
  name: '/job:localhost/replica:0/task:0/device:LOGGING:0',
  copyOn: (x) => new Logged(x),
  copyOff: ({ value }) => value,
  execute(op) {
    const inputs = op.inputs.map((x) => (x instanceof Tensor ? x : x.value));
    const outputs = op.runOn('cpu', inputs);
    console.log(`${op.name}(${types(inputs)}) -> ${types(outputs)}`);
    return outputs.map((y) => new Logged(y));
  },
  delete: () => console.log('the device is gone'),
});

const x = tensor([[1, 2]]);
const loss = (w: Tensor) => sum(tanh(matmul(x, w)));

withDevice(logging, () => {
  const w = tensor([[0.1], [0.2]]);
  console.log('An eager gradient is many ops:');
  console.log(grad(loss)(w));
  console.log('A traced one is a single call:');
  console.log(trace(grad(loss))(w));
});
logging.remove();
