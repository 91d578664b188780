import { invalid } from '../graph/errors.js';
import { type Graph, Spec, type Value } from '../graph/graph.js';
import { GraphBuilder } from '../graph/graph-builder.js';
import type { OpTable } from '../graph/op.js';
import { checkCount } from '../graph/options.js';
import { replay } from '../graph/replay.js';
import { compatibleShapes, formatType, isKnown, isStatic, mergeShapes, type Shape } from '../graph/shape.js';

export interface SizeOptions {
  /** A number for symbolic sizes, as in `{ batch: 32 }`. */
  readonly sizes?: Readonly<Record<string, number>>;
  /** A narrower type for inputs, by name. It also fixes their symbols in the other inputs. */
  readonly inputs?: Readonly<Record<string, Spec>>;
}

/** The entries of an option that is an object, each of whose keys must be the name of some `role`. */
export function namedEntries<T>(
  option: string,
  given: Readonly<Record<string, T>> | undefined,
  role: string,
  known: readonly string[],
): Map<string, T> {
  const entries = entriesOf(option, given === undefined ? {} : given);
  const [stranger] = entries.find(([name]) => !known.includes(name)) ?? [];
  if (stranger === undefined) return new Map(entries);
  throw invalid(`${option}: there is no ${role} named ${JSON.stringify(stranger)}`, {
    hint: known.length > 0 ? `the ${role}s are ${known.join(', ')}` : 'there are none',
  });
}

export function entriesOf<T>(option: string, given: Readonly<Record<string, T>>): [string, T][] {
  if (typeof given === 'object' && given !== null && !(Symbol.iterator in given)) return Object.entries(given);
  throw invalid(`${option} takes an object whose keys are names`);
}

const symbolsOf = (parameters: readonly Value[]): string[] => [
  ...new Set(parameters.flatMap(({ shape }) => shape?.filter((dim) => typeof dim === 'string') ?? [])),
];

/** The graph with all that the options say of its inputs. */
export function withSizes(graph: Graph, ops: OpTable, options: SizeOptions): Graph {
  const { parameters } = graph;
  const sizes = namedEntries('sizes', options.sizes, 'symbolic size', symbolsOf(parameters));
  const types = namedEntries('inputs', options.inputs, 'input', Object.keys(graph.inputs));
  if (sizes.size + types.size === 0) return graph;
  for (const [name, size] of sizes) checkCount(`the size ${name}`, size ?? Number.NaN, 0, 2 ** 31 - 1);
  const shapes = parameters.map((each) =>
    types.has(each.name) ? narrow(each, types.get(each.name), sizes) : each.shape,
  );
  const b = new GraphBuilder(graph.name, ops);
  const args = parameters.map(({ name, dtype }, i) => {
    const shape = shapes[i]?.map((dim) => (typeof dim === 'string' ? (sizes.get(dim) ?? dim) : dim)) ?? null;
    return b.parameter(name, { dtype, shape });
  });
  const outputs = replay(b, graph, args);
  return b.finish(graph.results.map(({ name }, i) => [name, outputs[i]]));
}

/** Adds to `sizes` what the type says of the input's symbols. */
function narrow(input: Value, type: Spec | undefined, sizes: Map<string, number>): Shape {
  const subject = `the input ${JSON.stringify(input.name)}`;
  if (!(type instanceof Spec)) throw invalid(`the type of ${subject} must be a spec(dtype, shape)`);
  if (type.dtype !== input.dtype || !compatibleShapes(type.shape, input.shape)) {
    throw invalid(`${subject} is ${formatType(input)}, so it cannot be ${formatType(type)}`);
  }
  input.shape?.forEach((dim, axis) => {
    const size = type.shape?.[axis];
    if (typeof dim !== 'string' || !isKnown(size)) return;
    if ((sizes.get(dim) ?? size) !== size) throw invalid(`${dim} is ${sizes.get(dim)}, but ${size} in ${subject}`);
    sizes.set(dim, size);
  });
  return mergeShapes(input.shape, type.shape);
}

/** Throws unless every size of every input is known, and says which are not. */
export function requireSizes({ parameters }: Graph): void {
  const open = parameters.filter(({ shape }) => !isStatic(shape));
  if (open.length === 0) return;
  const [{ name, dtype, shape }] = open;
  const example = shape?.map((dim) => (isKnown(dim) ? dim : 1)) ?? [1];
  const option = open.every((each) => each.shape && !each.shape.includes(null))
    ? `sizes: { ${symbolsOf(open)
        .map((symbol) => `${propertyKey(symbol)}: 1`)
        .join(', ')} }`
    : `inputs: { ${propertyKey(name)}: spec('${dtype}', [${example.join(', ')}]) }`;
  const types = open.map((each) => `${each.name}: ${formatType(each)}`);
  throw invalid(`StableHLO needs every size, and these inputs leave some open: ${types.join(', ')}`, {
    hint: `give them as in { ${option} }, or --input '${name}=${formatType({ dtype, shape: example })}'`,
  });
}

const propertyKey = (name: string): string => (/^[A-Za-z_]\w*$/.test(name) ? name : JSON.stringify(name));
