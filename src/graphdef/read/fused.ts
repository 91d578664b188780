import { type AttrValue, attr } from '../../graph/attrs.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import type { Converter, Converters, Site } from './converter.js';

// Grappler and TensorFlow.js's converter fuse a product with what follows it. Taken apart again, it needs no rules.

/** One of the `fused_ops`. It takes the result so far, and `arity` more of the node's inputs. */
interface Step {
  readonly arity: number;
  apply(site: Site, inputs: readonly Operand[]): Operand;
}

const plain = (op: string, arity = 0): Step => ({ arity, apply: ({ b }, inputs) => b.op(op, inputs) });
const formatOf = (site: Site): string => site.attr('data_format', attr.string('NHWC'));

const STEPS = new Map<string, Step>([
  ...['Relu', 'Relu6', 'Elu', 'Sigmoid', 'Tanh'].map((op) => [op, plain(op)] as const),
  ['Add', plain('AddV2', 1)],
  ['Prelu', plain('Prelu', 1)],
  ['BiasAdd', { arity: 1, apply: (site, inputs) => site.b.op('BiasAdd', inputs, { data_format: formatOf(site) }) }],
  [
    'LeakyRelu',
    {
      arity: 0,
      apply: (site, inputs) => site.b.op('LeakyRelu', inputs, { alpha: site.attr('leakyrelu_alpha', attr.float(0.2)) }),
    },
  ],
  [
    'FusedBatchNorm',
    {
      arity: 4,
      apply(site, inputs) {
        const epsilon = site.attr('epsilon', attr.float(0.0001));
        return site.b.op('FusedBatchNormV3', inputs, { epsilon, data_format: formatOf(site), is_training: false });
      },
    },
  ],
]);

function fused(product: string): Converter {
  return {
    convert(site, inputs) {
      const { b, node } = site;
      const steps = site.attr('fused_ops', attr.strings([])).map((name) => STEPS.get(name));
      if (!steps.every((step) => step !== undefined) || site.attr('filter_format', attr.string('HWIO')) !== 'HWIO')
        return undefined;
      const arity = steps.reduce((total, step) => total + step.arity, 2);
      if (inputs.length !== arity) throw invalid(`its fused ops take ${arity} inputs, but it has ${inputs.length}`);

      const attrs: Record<string, AttrValue> = {};
      for (const [name, spec] of Object.entries(b.lookUp(product).attrs)) {
        if (name in node.attr) attrs[name] = site.attr(name, spec);
      }
      const rest = inputs.slice(2);
      b.label = steps.length > 0 ? `${node.name}/${product}` : node.name;
      let result = b.op(product, inputs.slice(0, 2), attrs);
      for (const [i, step] of steps.entries()) {
        if (i === steps.length - 1) b.label = node.name;
        result = step.apply(site, [result, ...rest.splice(0, step.arity)]);
      }
      return [result];
    },
  };
}

export const fusedConverters: Converters = {
  _FusedConv2D: fused('Conv2D'),
  _FusedDepthwiseConv2dNative: fused('DepthwiseConv2dNative'),
  FusedDepthwiseConv2dNative: fused('DepthwiseConv2dNative'),
  _FusedMatMul: fused('MatMul'),
  Prelu: { arity: 2, convert: ({ b }, inputs) => b.execute('Prelu', inputs) },
};
