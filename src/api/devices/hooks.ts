import type { DType } from '../../graph/dtype.js';
import type { Attributes } from '../../tracing/context.js';
import type { Tensor } from '../../tracing/tensor.js';

/** A tensor as its custom device keeps it. A device adds whatever else it needs. */
export interface DeviceTensor {
  readonly dtype: DType;
  /** Asked only when someone needs it. `null` is a size, or a rank, that it does not have one of. */
  shape(): readonly (number | null)[] | null;
  /** Its values as text. By default they are copied off and printed. */
  summary?(): string;
  /** Runs once, when the last tensor that refers to it is disposed or collected. */
  release?(): void;
}

/** An eager op, or a call of a traced function, that has landed on a custom device. */
export interface Operation<T extends DeviceTensor = DeviceTensor> {
  /** TensorFlow's name for the op. A traced function or a model is `PartitionedCall`, with its graph in `attrs.f`. */
  readonly name: string;
  readonly attrs: Attributes;
  /** The device's own tensors, and ordinary ones that have not been copied on. */
  readonly inputs: readonly (T | Tensor)[];
  /** The device that the caller asked for, if it did. */
  readonly device: string | undefined;
  /** Carries it out on a physical device, on other inputs of the same types. */
  runOn(device: string, inputs: readonly Tensor[]): Tensor[];
  /** Carries it out several times at once, and gives the outputs of each run. */
  runOnEach(runs: readonly { readonly device: string; readonly inputs: readonly Tensor[] }[]): Tensor[][];
}

/** The code of a custom device. Inside a hook no device is asked for, and no tape is watching. */
export interface DeviceHooks<T extends DeviceTensor = DeviceTensor> {
  /** In full: `/job:localhost/replica:0/task:0/device:LOGGING:0`. */
  readonly name: string;
  /** Makes a tensor of this device, for `x.to()` and for each constant that is made here. */
  copyOn(x: Tensor): T;
  /** Makes an ordinary tensor, to be read or to be used on the physical device that is named. */
  copyOff(x: T, device: string): Tensor;
  execute(operation: Operation<T>): readonly (T | Tensor)[];
  /** Runs once: when the device is removed, or if it could not be added. */
  delete(): void;
  /** Makes one tensor of several. */
  pack?(components: readonly Tensor[]): T;
  /** Whether an op that has an input here runs here, whatever was asked for. By default only an unplaced one does. */
  pin?(operation: Operation<T>): boolean;
}
