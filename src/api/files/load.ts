import { explaining, invalid } from '../../graph/errors.js';
import { checkOptions } from '../../graph/options.js';
import { decodeGraphDef } from '../../graphdef/decode.js';
import { checkLimit, DEFAULT_LIMITS, type Limits } from '../../graphdef/limits.js';
import { readGraph } from '../../graphdef/read/graph.js';
import { COMPILE_OPTIONS, type CompileOptions, checkCompileOptions } from '../../tracing/compiled.js';
import { currentEnvironment } from '../../tracing/environment.js';
import { compile, type Model } from '../compile.js';

export interface LoadOptions extends CompileOptions {
  /** The tensors to feed, as `x` or `x:0`. They may cut in anywhere. By default, the placeholders. */
  readonly inputs?: readonly string[];
  /** The tensors to compute. By default, the nodes that nothing uses. */
  readonly outputs?: readonly string[];
  /** Raises or lowers how much a file may ask for. */
  readonly limits?: Partial<Limits>;
}

/**
 * Reads a model: a GraphDef, binary or text. Only what the outputs need must be supported in order to run it.
 * @example
 * const model = await load('lenet.pb', { inputs: ['input'], outputs: ['output'] });
 * model({ input }).output;
 */
export async function load(path: string, options: LoadOptions = {}): Promise<Model> {
  checkOptions('load', options, ['inputs', 'outputs', 'limits', ...COMPILE_OPTIONS]);
  const { inputs, outputs, limits: chosenLimits = {}, ...compileOptions } = options;
  checkCompileOptions(compileOptions);
  checkNames('inputs', inputs);
  checkNames('outputs', outputs);
  const limits = resolveLimits(chosenLimits);
  const { ops, filesystems } = currentEnvironment();
  const { size } = await filesystems.stat(path);
  explaining(path, () => checkLimit(limits, 'fileBytes', size, 'the number of bytes in the file'));
  const bytes = await filesystems.read(path);
  const graph = explaining(path, () =>
    readGraph(decodeGraphDef(bytes), { name: 'main', ops, inputs, outputs, limits }),
  );
  return compile(graph, compileOptions);
}

function checkNames(option: string, names: unknown): void {
  if (names === undefined || (Array.isArray(names) && names.every((name) => typeof name === 'string'))) return;
  throw invalid(`${option} takes an array of tensor names`, { hint: `write { ${option}: ['x'] }` });
}

function resolveLimits(chosen: Partial<Limits>): Limits {
  const names = Object.keys(DEFAULT_LIMITS) as (keyof Limits)[];
  checkOptions('limits', chosen, names);
  const limits = { ...DEFAULT_LIMITS };
  for (const name of names) {
    limits[name] = chosen[name] ?? limits[name];
    if (typeof limits[name] !== 'number' || !(limits[name] >= 0)) {
      throw invalid(`limits.${name} takes a number from 0 up, not ${String(limits[name])}`);
    }
  }
  return limits;
}
