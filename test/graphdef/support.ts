import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type LoadOptions, load } from 'tracegraph';
import { temporaryFolder } from '../support.js';

// Pieces of text GraphDefs. An attribute is given as the text of its value.

type Attributes = Record<string, string>;

export const FLOAT = 'type: DT_FLOAT';
export const INT = 'type: DT_INT32';
export const BOOL = 'type: DT_BOOL';
export const text = (value: string) => `s: ${JSON.stringify(value)}`;
export const func = (name: string) => `func { name: "${name}" }`;

const dims = (shape: readonly number[]) => shape.map((size) => `dim { size: ${size} }`).join(' ');

export function node(name: string, op: string, inputs: readonly string[] = [], attrs: Attributes = {}): string {
  const fields = [
    ...inputs.map((input) => `input: "${input}"`),
    ...Object.entries(attrs).map(([key, value]) => `attr { key: "${key}" value { ${value} } }`),
  ];
  return `node { name: "${name}" op: "${op}" ${fields.join(' ')} }`;
}

export const placeholder = (name: string, dtype = FLOAT, shape: readonly number[] = []) =>
  node(name, 'Placeholder', [], { dtype, shape: `shape { ${dims(shape)} }` });

/** A scalar, or a vector. `after` are its control inputs. */
export function constant(name: string, values: number | number[], dtype = FLOAT, after: readonly string[] = []) {
  const field = { [FLOAT]: 'float_val', [INT]: 'int_val', [BOOL]: 'bool_val' }[dtype];
  const shape = dims(Array.isArray(values) ? [values.length] : []);
  const listed = [values].flat().map((value) => `${field}: ${value}`);
  return node(name, 'Const', after, {
    dtype,
    value: `tensor { d${dtype} tensor_shape { ${shape} } ${listed.join(' ')} }`,
  });
}

/** A function whose results are given as `[dtype, tensor]`. */
export function definition(name: string, args: Attributes, nodes: readonly string[], results: readonly string[][]) {
  const signature = [
    ...Object.entries(args).map(([arg, dtype]) => `input_arg { name: "${arg}" ${dtype} }`),
    ...results.map(([dtype], i) => `output_arg { name: "out${i}" ${dtype} }`),
  ];
  const body = nodes.map((each) => each.replace(/^node/, 'node_def'));
  const returns = results.map(([, tensor], i) => `ret { key: "out${i}" value: "${tensor}" }`);
  return `function { signature { name: "${name}" ${signature.join(' ')} } ${[...body, ...returns].join(' ')} }`;
}

export const library = (...functions: string[]) => `library { ${functions.join('\n')} }`;

export function loadContent(content: string | Uint8Array, options?: LoadOptions) {
  const path = join(temporaryFolder(), 'model.pb');
  writeFileSync(path, content);
  return load(path, options);
}

export const loadText = (pieces: readonly string[], options?: LoadOptions) =>
  loadContent([...pieces, 'versions { producer: 2129 }'].join('\n'), options);

/** One value that a TensorFlow 1 loop carries: `NAME/merge` in its test, `NAME/now` in its body, `NAME/exit` after it. */
export const carried = (name: string, frame: string, initial: string, next: string) => [
  node(`${name}/enter`, 'Enter', [initial], { frame_name: text(frame) }),
  node(`${name}/merge`, 'Merge', [`${name}/enter`, `${name}/next`]),
  node(`${name}/switch`, 'Switch', [`${name}/merge`, frame]),
  node(`${name}/now`, 'Identity', [`${name}/switch:1`]),
  node(`${name}/next`, 'NextIteration', [next]),
  node(`${name}/exit`, 'Exit', [`${name}/switch`]),
];

export const entering = (name: string, frame: string, input: string) =>
  node(name, 'Enter', [input], { frame_name: text(frame), is_constant: 'b: true' });

/** A TensorFlow 1 loop in which `FRAME/i/now` counts from 0 up to the tensor `count`. */
export const counting = (frame: string, count: string, after: readonly string[] = []) => [
  constant(`${frame}/zero`, 0, INT, after),
  ...carried(`${frame}/i`, frame, `${frame}/zero`, `${frame}/step`),
  entering(`${frame}/count`, frame, count),
  node(`${frame}/less`, 'Less', [`${frame}/i/merge`, `${frame}/count`]),
  node(frame, 'LoopCond', [`${frame}/less`]),
  constant(`${frame}/one`, 1, INT, [`^${frame}/i/now`]),
  node(`${frame}/step`, 'Add', [`${frame}/i/now`, `${frame}/one`]),
];

/** `y` is `|x|` if `p`, and otherwise 7. */
export const CHOICE = [
  placeholder('x'),
  placeholder('p', BOOL),
  node('pivot', 'Switch', ['p', 'p']),
  node('pivot_f', 'Identity', ['pivot']),
  node('pivot_t', 'Identity', ['pivot:1']),
  node('pred_id', 'Identity', ['p']),
  node('fork', 'Switch', ['x', 'pred_id']),
  node('abs', 'Abs', ['fork:1']),
  constant('seven', 7, FLOAT, ['^pivot_f']),
  node('y', 'Merge', ['seven', 'abs']),
];

/** `y` has the square of each row of `xs`, by way of two tensor arrays. */
export const ARRAY_MAP = [
  placeholder('xs', FLOAT, [3, -1]),
  constant('three', 3, INT),
  constant('all', [0, 1, 2], INT),
  node('in', 'TensorArrayV3', ['three'], { dtype: FLOAT }),
  node('filled', 'TensorArrayScatterV3', ['in', 'all', 'xs', 'in:1']),
  node('out', 'TensorArrayV3', ['three'], { dtype: FLOAT }),
  ...counting('loop', 'three'),
  ...carried('flow', 'loop', 'out:1', 'write'),
  entering('in/handle', 'loop', 'in'),
  entering('in/flow', 'loop', 'filled'),
  entering('out/handle', 'loop', 'out'),
  node('row', 'TensorArrayReadV3', ['in/handle', 'loop/i/now', 'in/flow']),
  node('square', 'Square', ['row']),
  node('write', 'TensorArrayWriteV3', ['out/handle', 'loop/i/now', 'square', 'flow/now']),
  node('y', 'TensorArrayGatherV3', ['out', 'all', 'flow/exit']),
];

/** `y` is `x` to the power `n + 1`, by a `While` whose body calls a function. */
export const POWER = [
  placeholder('x'),
  placeholder('n', INT),
  constant('zero', 0, INT),
  node('loop', 'While', ['zero', 'x', 'n', 'x'], { cond: func('test'), body: func('step') }),
  node('y', 'Identity', ['loop:1']),
  library(
    definition('times', { a: FLOAT, b: FLOAT }, [node('mul', 'Mul', ['a', 'b'])], [[FLOAT, 'mul:z:0']]),
    definition(
      'test',
      { i: INT, p: FLOAT, n: INT, x: FLOAT },
      [node('less', 'Less', ['i', 'n'])],
      [[BOOL, 'less:z:0']],
    ),
    definition(
      'step',
      { i: INT, p: FLOAT, n: INT, x: FLOAT },
      [constant('one', 1, INT), node('add', 'AddV2', ['i', 'one:output:0']), node('call', 'times', ['p', 'x'])],
      [
        [INT, 'add:z:0'],
        [FLOAT, 'call:out0:0'],
        [INT, 'n'],
        [FLOAT, 'x'],
      ],
    ),
  ),
];
