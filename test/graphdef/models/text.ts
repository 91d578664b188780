// Spells the parts of a SavedModel in protobuf's text format.

const each = (field: string, items: readonly unknown[]) =>
  items.map((item) => `${field}: ${JSON.stringify(item)}`).join(' ');

export const FLOAT = 'type: DT_FLOAT';
export const shapeOf = (sizes: readonly number[]) => `{ ${sizes.map((size) => `dim { size: ${size} }`).join(' ')} }`;

export function node(name: string, op: string, inputs: readonly string[] = [], attrs: Record<string, string> = {}) {
  const fields = Object.entries(attrs).map(([key, value]) => `attr { key: "${key}" value { ${value} } }`);
  return `node { name: "${name}" op: "${op}" ${each('input', inputs)} ${fields.join(' ')} }\n`;
}

export const declared = (name: string, op: string, shape: readonly number[], dtype = FLOAT) =>
  node(name, op, [], { dtype, shape: `shape ${shapeOf(shape)}` });

export const strings = (name: string, values: readonly string[]) =>
  node(name, 'Const', [], {
    dtype: 'type: DT_STRING',
    value: `tensor { dtype: DT_STRING tensor_shape ${shapeOf([values.length])} ${each('string_val', values)} }`,
  });

export function signature(name: string, inputs: Record<string, string>, outputs: Record<string, string>) {
  const side = (field: string, tensors: Record<string, string>) =>
    Object.entries(tensors).map(([key, tensor]) => `${field} { key: "${key}" value { name: "${tensor}" } }`);
  return `signature_def { key: "${name}" value { ${[...side('inputs', inputs), ...side('outputs', outputs)].join(' ')} } }\n`;
}

/** TensorFlow 1's nodes that restore variables, each from its key and, if one follows that, its slice. */
export function restoring(variables: Record<string, readonly [key: string, slice?: string]>) {
  const names = Object.keys(variables);
  const keys = names.map((name) => variables[name][0]);
  const slices = names.map((name) => variables[name][1] ?? '');
  const assigned = names.map((name) => `^assign_${name}`);
  return [
    strings('prefix', ['model']) + strings('keys', keys) + strings('slices', slices),
    node('read', 'RestoreV2', ['prefix', 'keys', 'slices']),
    ...names.map((name, i) => node(`assign_${name}`, 'Assign', [name, `read:${i}`])),
    node('restore', 'NoOp', assigned),
  ].join('');
}

export const metaGraph = (graph: string, rest: string, tags = ['serve']) => `meta_graphs {
meta_info_def { ${each('tags', tags)} }
graph_def {\n${graph}versions { producer: 2129 } }
saver_def { restore_op_name: "restore" }
${rest}}\n`;
