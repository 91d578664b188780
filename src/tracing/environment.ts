import type { OpTable } from '../graph/op.js';
import { builtinOps } from '../ops/table.js';
import { builtinPasses } from '../passes/optimize.js';
import type { Pass } from '../passes/pass.js';
import { builtinDevices, type Device } from '../runtime/devices.js';

/** All that can be extended. It is immutable, so caches key on its identity. */
export interface Environment {
  readonly ops: OpTable;
  readonly passes: readonly Pass[];
  readonly devices: readonly Device[];
}

const current: Environment = { ops: builtinOps, passes: builtinPasses, devices: builtinDevices };

export function currentEnvironment(): Environment {
  return current;
}
