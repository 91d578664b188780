import { type AttrSpec, type AttrSpecs, type Attrs, type AttrValues, attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { ANY_DTYPE, type DType } from '../../graph/dtype.js';
import { invalid, TracegraphError } from '../../graph/errors.js';
import {
  defineOp as defineCoreOp,
  type Inferred,
  type Op,
  type OpTable,
  type PortSpec,
  type Rules,
} from '../../graph/op.js';
import { checkShape, compatibleShapes, type Dim, formatType, type Shape } from '../../graph/shape.js';
import { outputPorts } from '../../graph/signature.js';
import { currentEnvironment } from '../../tracing/environment.js';
import { Tensor } from '../../tracing/tensor.js';
import { describeValue } from '../../tracing/tree.js';
import type { ExtensionPoint, PluginReader } from './extension.js';
import { chooseKernel } from './installed-kernel.js';
import { asOurs, runRule, toOutputs, toTensors } from './rules.js';

/** An op that a plugin adds. It needs `expand`, or else `infer` and a kernel. */
export interface PluginOp<S extends AttrSpecs = AttrSpecs> {
  readonly name: string;
  /** In order. Each has a dtype, or the name of the attribute that holds one. `T` needs no declaring. */
  readonly inputs: Readonly<Record<string, PortSpec | string>>;
  readonly outputs: Readonly<Record<string, PortSpec | string>>;
  readonly attrs?: S;
  /** A shape for each output. A size is a number, a symbol, or `null` if it is not known. By default, the expansion's. */
  infer?(inputs: { readonly dtype: DType; readonly shape: readonly Dim[] }[], attrs: AttrValues<S>): readonly Shape[];
  /** The op in terms of others, written with array functions. It may be called many times, on tensors with no values. */
  expand?(inputs: Tensor[], attrs: AttrValues<S>): Tensor | readonly Tensor[];
  /** A gradient for each input, or null for one that has none. By default, the gradients of the expansion. */
  vjp?(
    application: { readonly inputs: Tensor[]; readonly outputs: Tensor[]; readonly attrs: AttrValues<S> },
    cotangents: Tensor[],
  ): readonly (Tensor | null | undefined)[];
  /** TensorFlow has an op of this name, so its formats keep the node. By default they get the expansion. */
  readonly inTensorFlow?: boolean;
}

/**
 * Gives an op's rules the types of its attributes. Nothing is installed until a plugin lists it.
 * @example
 * const Swish = defineOp({ name: 'Swish', inputs: { x: 'T' }, outputs: { y: 'T' }, attrs: { beta: attr.float(1) },
 *   expand: ([x], { beta }) => mul(x, sigmoid(mul(x, beta))) });
 */
export function defineOp<S extends AttrSpecs = Record<never, AttrSpec>>(op: PluginOp<S>): PluginOp<S> {
  return op;
}

const MEMBERS = {
  name: 'string',
  inputs: 'object',
  outputs: 'object',
  attrs: 'object?',
  infer: 'function?',
  expand: 'function?',
  vjp: 'function?',
  inTensorFlow: 'boolean?',
} as const;

export const addOps: ExtensionPoint = (given, plugin) => {
  const added = plugin.expect<unknown[]>('ops', given, 'array').map((each, i) => readOp(plugin, `ops[${i}]`, each));
  return ({ ops }) => {
    const table = new Map(ops);
    for (const [i, op] of added.entries()) {
      if (table.has(op.name)) throw plugin.taken(`ops[${i}]`, op.name);
      table.set(op.name, op);
    }
    return { ops: table };
  };
};

function readOp(plugin: PluginReader, field: string, given: unknown): Op {
  const source = plugin.table<PluginOp>(field, given, MEMBERS);
  plugin.refuseStrangers(`${field}.`, given as object, Object.keys(MEMBERS));
  const { name, inputs, outputs } = source;
  if (!/^[A-Z_][\w>]*$/.test(name)) throw plugin.fault(`${field}.name`, 'must be a word that starts with a capital');
  if (Object.keys(outputs).length === 0) throw plugin.fault(`${field}.outputs`, 'is empty');
  if (!source.expand && !source.infer) throw plugin.fault(field, 'needs expand, or else infer and a kernel');
  const signature = defineCoreOp({ name, inputs, outputs, attrs: readAttrs(plugin, field, source) });
  const op: Op = { ...signature, internal: !source.inTensorFlow, plugin: plugin.name };
  return Object.assign(op, rulesOf(op, source, `plugin ${JSON.stringify(plugin.name)}`));
}

function readAttrs(plugin: PluginReader, field: string, source: PluginOp): AttrSpecs {
  const attrs: Record<string, AttrSpec> = {};
  for (const [name, spec] of Object.entries(source.attrs ?? {})) {
    if (!spec?.kind) throw plugin.fault(`${field}.attrs.${name}`, 'must be declared with attr, as in attr.float(1)');
    attrs[name] = { ...spec };
  }
  for (const side of ['inputs', 'outputs'] as const) {
    for (const [name, port] of Object.entries(source[side])) {
      const type = typeof port === 'string' ? port : port?.type;
      if (type === 'T') attrs.T ??= attr.type();
      if (attrs[type]?.kind === 'type' || ANY_DTYPE.includes(type as DType)) continue;
      throw plugin.fault(
        `${field}.${side}.${name}`,
        `has the type ${type}, which is neither a dtype nor an attr.type()`,
      );
    }
  }
  return attrs;
}

function rulesOf(op: Op, { infer, expand, vjp }: PluginOp, owner: string): Rules {
  /** A graph outlives the plugin that made its node, so each use looks for what is installed now. */
  const installed = (ops: OpTable): Op => {
    const current = ops.get(op.name);
    if (current) return current;
    throw new TracegraphError('NOT_FOUND', `${op.name} came from ${owner}, which has been removed`, {
      hint: 'install it again with use()',
    });
  };
  const run = <T>(b: Builder, rule: () => T): T => {
    try {
      return runRule(b, rule);
    } catch (error) {
      // A rule may use other ops of its plugin, which is named only once.
      throw asOurs(error).reason.includes(owner) ? error : asOurs(error).within(owner);
    }
  };
  const rules: Rules = {
    onHost: (node, device) => installed(currentEnvironment().ops) && chooseKernel(node, device),
  };
  if (infer) {
    rules.infer = (inputs, attrs, b) => {
      const types = inputs.map(({ dtype, dims }) => ({ dtype, shape: dims }));
      return run(b, () => checkShapes(infer(types, attrs), outputPorts(op, attrs).length));
    };
  }
  if (expand) {
    rules.expand = (b, inputs, attrs) => {
      const current = installed(b.ops);
      if (current.expand !== rules.expand) return b.execute(current, inputs, attrs);
      return run(b, () => toOutputs('expand', expand(toTensors(inputs), attrs), outputPorts(op, attrs)));
    };
  }
  if (vjp) {
    rules.vjp = (b, { inputs, outputs, attrs }, cotangents) => {
      installed(b.ops);
      const application = { inputs: toTensors(inputs), outputs: toTensors(outputs), attrs: attrs as Attrs };
      const gradients = run(b, () => checkGradients(vjp(application, toTensors(cotangents)), application.inputs));
      return gradients.map((gradient) => (gradient ? () => gradient.operand : undefined));
    };
  }
  return rules;
}

function checkShapes(shapes: readonly Shape[], count: number): Inferred[] {
  if (
    Array.isArray(shapes) &&
    shapes.length === count &&
    shapes.every((shape) => shape === null || Array.isArray(shape))
  ) {
    return shapes.map((shape) => ({ shape: checkShape(shape && [...shape]) }));
  }
  throw invalid(`infer must return an array of ${count}, with a shape for each output`);
}

function checkGradients(gradients: readonly (Tensor | null | undefined)[], inputs: readonly Tensor[]) {
  if (!Array.isArray(gradients) || gradients.length !== inputs.length) {
    throw invalid(`vjp must return an array of ${inputs.length}, with a gradient or null for each input`);
  }
  inputs.forEach(({ operand: input }, i) => {
    const gradient: unknown = gradients[i];
    if (gradient === null || gradient === undefined) return;
    const got = gradient instanceof Tensor ? gradient.operand : undefined;
    if (got?.dtype === input.dtype && compatibleShapes(got.shape, input.shape)) return;
    const actual = got ? formatType(got) : describeValue(gradient);
    throw invalid(`vjp returned ${actual} for input ${i}, which is ${formatType(input)}`);
  });
  return gradients as readonly (Tensor | null | undefined)[];
}
