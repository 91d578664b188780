export type { KernelRun } from '../../runtime/profile.js';
export type { AsyncMembers, AsyncOptions } from '../../tracing/async.js';
export type { OrderedExecutor } from '../../tracing/ordering.js';
export type { PlacementPolicy } from '../../tracing/placement.js';
export { type DeviceInfo, type DeviceReport, deviceInfo, deviceReport, devices } from './inventory.js';
export { configureWorkers, orderedExecutor, type WorkerSettings } from './workers.js';
