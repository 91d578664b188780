// TensorFlow Serving's `predict` request: in rows (`instances`), or in columns (`inputs`).
import { type Model, type Tensor, TracegraphError, tensor } from 'tracegraph';

type Fields = Record<string, unknown>;

const bad = (reason: string) => new TracegraphError('INVALID_ARGUMENT', reason);
const isObject = (value: unknown): value is Fields => value instanceof Object && !Array.isArray(value);

function mapValues<A, B>(object: Record<string, A>, f: (value: A, name: string) => B): Record<string, B> {
  return Object.fromEntries(Object.entries(object).map(([name, value]) => [name, f(value, name)]));
}

/** The JSON that answers a request's JSON. */
export async function predict(model: Model, signature: string, text: string, signal: AbortSignal): Promise<string> {
  const { instances, inputs, signature_name: wanted } = parse(text);
  if (wanted && wanted !== signature) throw bad(`only the signature ${signature} is served`);
  if ((instances === undefined) === (inputs === undefined)) throw bad('give either "instances" or "inputs"');
  const columns = instances === undefined ? named(model, inputs) : toColumns(model, instances);
  const feeds = mapValues(columns, (data, name) =>
    tensor(data as number[], { dtype: model.graph.inputs[name]?.dtype }),
  );
  const outputs = mapValues(await model.with({ signal }).async(feeds), toValues);
  return stringify(instances === undefined ? { outputs: bare(outputs) } : { predictions: toRows(outputs) });
}

function parse(text: string): Fields {
  try {
    return Object(JSON.parse(text));
  } catch {
    throw bad('the body is not JSON');
  }
}

/** A model with one input may be given its value without the name. */
function named(model: Model, value: unknown): Fields {
  const names = Object.keys(model.graph.inputs);
  if (isObject(value)) return value;
  if (names.length === 1) return { [names[0]]: value };
  throw bad(`name the inputs: ${names.join(', ')}`);
}

/** A lone output loses its name. */
function bare(outputs: Fields): unknown {
  const values = Object.values(outputs);
  return values.length === 1 ? values[0] : outputs;
}

function toColumns(model: Model, instances: unknown): Fields {
  if (!Array.isArray(instances) || instances.length === 0) throw bad('"instances" must be a list of one or more');
  const rows = instances.map((instance) => named(model, instance));
  const count = Object.keys(model.graph.inputs).length;
  if (rows.some((row) => Object.keys(row).length !== count)) throw bad(`each instance must have ${count} inputs`);
  return mapValues(rows[0], (_, name) => rows.map((row) => row[name]));
}

function toRows(outputs: Fields): unknown[] {
  const [count, ...others] = Object.values(outputs).map((column) => (Array.isArray(column) ? column.length : -1));
  if (count < 0 || others.some((each) => each !== count))
    throw bad('the outputs share no first axis: ask with "inputs"');
  return Array.from({ length: count }, (_, i) => bare(mapValues(outputs, (column) => (column as unknown[])[i])));
}

function toValues(x: Tensor): unknown {
  const toBools = (value: unknown): unknown => (Array.isArray(value) ? value.map(toBools) : value === 1);
  return x.dtype === 'bool' ? toBools(x.toArray()) : x.toArray();
}

/** Like TensorFlow Serving, it writes NaN and Infinity bare, where JSON.stringify would write null. */
function stringify(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(stringify)}]`;
  if (!isObject(value)) return String(value);
  return `{${Object.entries(value).map(([name, each]) => `${JSON.stringify(name)}:${stringify(each)}`)}}`;
}
