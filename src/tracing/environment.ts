import type { OpTable } from '../graph/op.js';
import { builtinFileSystems } from '../io/builtin.js';
import type { FileSystems } from '../io/filesystems.js';
import { builtinOps } from '../ops/table.js';
import { builtinPasses } from '../passes/optimize.js';
import type { Pass } from '../passes/pass.js';
import { builtinDevices, type Device } from '../runtime/devices.js';

/** All that can be extended. It is immutable, so caches key on its identity. */
export interface Environment {
  readonly ops: OpTable;
  readonly passes: readonly Pass[];
  readonly devices: readonly Device[];
  readonly filesystems: FileSystems;
}

export const builtinEnvironment: Environment = {
  ops: builtinOps,
  passes: builtinPasses,
  devices: builtinDevices,
  filesystems: builtinFileSystems,
};

let current = builtinEnvironment;

export function currentEnvironment(): Environment {
  return current;
}

export function replaceEnvironment(environment: Environment): void {
  current = environment;
}
