import { AsyncLocalStorage } from 'node:async_hooks';
import { cpu, type Device } from '../runtime/devices.js';
import { FunctionLibrary } from './library.js';

/** The state of an eager context: where ops run, and which functions they can call by name. */
export interface Placement {
  readonly device: Device;
  readonly functions: FunctionLibrary;
}

const fallback: Placement = { device: cpu, functions: new FunctionLibrary() };
// A scope follows its own async task, and no other.
const scoped = new AsyncLocalStorage<Placement>();

export function currentPlacement(): Placement {
  return scoped.getStore() ?? fallback;
}

export function withPlacement<T>(placement: Placement, action: () => T): T {
  return placement === currentPlacement() ? action() : scoped.run(placement, action);
}
