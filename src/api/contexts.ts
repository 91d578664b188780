import { invalid } from '../graph/errors.js';
import { checkOptions } from '../graph/options.js';
import { findDevice } from '../runtime/devices.js';
import { EagerContext, TracingContext } from '../tracing/context.js';
import { currentEnvironment } from '../tracing/environment.js';
import { FunctionLibrary } from '../tracing/library.js';
import { currentPlacement, withPlacement } from '../tracing/placement.js';

export interface EagerContextOptions {
  readonly device?: string;
}

/**
 * Opens a function to be built op by op.
 * @example
 * const fn = createFunction('double');
 * const a = fn.addParameter('a', spec('float32', [null, 3]));
 * const graph = fn.finalize({ twice: fn.execute('AddV2', [a, a])[0] });
 */
export function createFunction(name: string): TracingContext {
  if (typeof name !== 'string' || name === '') throw invalid('createFunction takes a name');
  return new TracingContext(name);
}

/** The current eager context; or, given options, a new one with no registered functions. */
export function eagerContext(options?: EagerContextOptions): EagerContext {
  if (options === undefined) return new EagerContext(currentPlacement());
  const { device = 'cpu' } = checkOptions('eagerContext', options, ['device']);
  return new EagerContext({
    device: findDevice(currentEnvironment().devices, device),
    functions: new FunctionLibrary(),
  });
}

/** Runs `f`, and any async work that it starts, in an eager context. */
export function withContext<T>(context: EagerContext, f: () => T): T {
  if (!(context instanceof EagerContext)) throw invalid('withContext takes a context made by eagerContext()');
  return withPlacement(context.placement, f);
}

/** Runs the ops of `f`, and of any async work that it starts, on a device. */
export function withDevice<T>(device: string, f: () => T): T {
  return withPlacement({ ...currentPlacement(), device: findDevice(currentEnvironment().devices, device) }, f);
}
