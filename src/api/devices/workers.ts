import { checkCount, checkOptions } from '../../graph/options.js';
import { type PoolSettings, poolSettings, replaceWorkerPool } from '../../runtime/workers/pool.js';
import { MOST_THREADS } from '../../tracing/compiled.js';
import { OrderedExecutor } from '../../tracing/ordering.js';

export type WorkerSettings = PoolSettings;

const MOST_WORKERS = 256;
const MOST_CALLS = 2 ** 24;

/**
 * Replaces the pool that runs `fn.async`, and returns its settings. What is left out takes its default. Calls that
 * are already queued finish on the old workers.
 * @example configureWorkers({ workers: 2, threads: 4, queue: 100 });
 */
export function configureWorkers(options: Partial<WorkerSettings> = {}): WorkerSettings {
  const { workers, threads, queue } = checkOptions('configureWorkers', options, ['workers', 'threads', 'queue']);
  checkCount('workers', workers, 1, MOST_WORKERS);
  checkCount('threads', threads, 1, MOST_THREADS);
  checkCount('queue', queue, 0, MOST_CALLS);
  const settings = poolSettings(options);
  replaceWorkerPool(settings);
  return { ...settings };
}

/**
 * Makes an executor, which runs async calls one at a time in call order. After a failure it drops the calls that are
 * pending, and refuses new ones until `clearError()`. With a `limit`, `ready()` waits while that many are in flight.
 * @example
 * const executor = orderedExecutor({ limit: 4 });
 * for (const batch of batches) { await executor.ready(); step.with({ executor }).async(batch); }
 * await executor.drain();
 */
export function orderedExecutor(options: { readonly limit?: number } = {}): OrderedExecutor {
  const { limit = 0 } = checkOptions('orderedExecutor', options, ['limit']);
  checkCount('limit', limit, 0, MOST_CALLS);
  return new OrderedExecutor(limit);
}
