import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { FLOATS, INDICES } from '../../graph/dtype.js';
import { defineOp, type Rules } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { type Dim, dimProduct, mergeDims, unknownDims } from '../../graph/shape.js';
import type { Extent } from '../../graph/sizes.js';
import { Convolver, Role, type Trio } from './convolver.js';
import { convolutionRules, SIZES } from './general-convolution.js';
import { dimsIn, Layout, type WindowAttrs } from './layout.js';

type ConvolutionAttrs = WindowAttrs & { readonly data_format: string };

function convolverOf(attrs: ConvolutionAttrs): Convolver {
  const layout = Layout.named(attrs.data_format);
  return new Convolver(layout, layout.sliding(attrs));
}

/** The sizes that a vector holds, whose length may be unknown. */
export const sizesIn = (b: Builder, sizes: Operand, rank: number): readonly Extent[] =>
  b.sizes.unpack(b.reshape(sizes, [rank]));

const trioOf = (b: Builder, role: Role, inputs: readonly Operand[], rank: number): Trio =>
  inputs.map((x, i) => (i === role ? sizesIn(b, x, rank) : x));

function rules(role: Role): Rules<ConvolutionAttrs> {
  return {
    ...convolutionRules(role, convolverOf),
    expand: (b, inputs, attrs) => convolverOf(attrs).expand(b, role, trioOf(b, role, inputs, attrs.data_format.length)),
  };
}

export const planarAttrs = {
  T: attr.type(FLOATS),
  strides: attr.ints(),
  padding: attr.oneOf(['SAME', 'VALID', 'EXPLICIT']),
  explicit_paddings: attr.ints([]),
  data_format: attr.oneOf(['NHWC', 'NCHW'], 'NHWC'),
  dilations: attr.ints([1, 1, 1, 1]),
};

const conv2dAttrs = { ...planarAttrs, T: attr.type([...FLOATS, 'int32']), use_cudnn_on_gpu: attr.bool(true) };

const forward = { inputs: { input: 'T', filter: 'T' }, outputs: { output: 'T' } };
const toInput = { inputs: { input_sizes: SIZES, filter: 'T', out_backprop: 'T' }, outputs: { output: 'T' } };
const toFilter = { inputs: { input: 'T', filter_sizes: SIZES, out_backprop: 'T' }, outputs: { output: 'T' } };

export const Conv2D = defineOp({ name: 'Conv2D', ...forward, attrs: conv2dAttrs, ...rules(Role.OUTPUT) });

/** Conv2DBackpropInput also takes just the height and the width, and then there is one group. */
function withEverySize(b: Builder, inputs: readonly Operand[], { data_format }: ConvolutionAttrs): readonly Operand[] {
  const [sizes, w, dy] = inputs;
  if (sizes.shape?.[0] !== 2) return inputs;
  const image = { batch: b.sizes.at(dy, 0), channels: b.sizes.at(w, 2), spatial: b.sizes.unpack(sizes) };
  return inputs.with(
    0,
    b.stack(
      Layout.named(data_format)
        .join(image)
        .map((size) => b.sizes.scalarLike(size, sizes)),
    ),
  );
}

const inputRules = rules(Role.INPUT) as Required<Rules<ConvolutionAttrs>>;

export const Conv2DBackpropInput = defineOp({
  name: 'Conv2DBackpropInput',
  ...toInput,
  attrs: conv2dAttrs,
  ...inputRules,
  infer: (inputs, attrs, b) => inputRules.infer(withEverySize(b, inputs, attrs), attrs, b),
  expand: (b, inputs, attrs) => inputRules.expand(b, withEverySize(b, inputs, attrs), attrs),
  batch: (b, application) => (application.inputs[0].shape?.[0] === 2 ? undefined : inputRules.batch(b, application)),
});

export const Conv2DBackpropFilter = defineOp({
  name: 'Conv2DBackpropFilter',
  ...toFilter,
  attrs: { ...conv2dAttrs, T: attr.type(FLOATS) },
  ...rules(Role.FILTER),
});

const formatlessAttrs = {
  T: attr.type(FLOATS),
  strides: attr.ints(),
  padding: attr.oneOf(['SAME', 'VALID']),
  dilations: attr.ints([1, 1, 1, 1, 1]),
};
const conv3dAttrs = { ...formatlessAttrs, data_format: attr.oneOf(['NDHWC', 'NCDHW'], 'NDHWC') };

export const Conv3D = defineOp({ name: 'Conv3D', ...forward, attrs: conv3dAttrs, ...rules(Role.OUTPUT) });

export const Conv3DBackpropInputV2 = defineOp({
  name: 'Conv3DBackpropInputV2',
  ...toInput,
  inputs: { ...toInput.inputs, input_sizes: { ...SIZES, type: 'Tshape' } },
  attrs: { ...conv3dAttrs, Tshape: attr.type(INDICES, 'int32') },
  ...rules(Role.INPUT),
});

export const Conv3DBackpropFilterV2 = defineOp({
  name: 'Conv3DBackpropFilterV2',
  ...toFilter,
  attrs: conv3dAttrs,
  ...rules(Role.FILTER),
});

const withOperands = {
  inputs: { ...forward.inputs, out_backprop: 'T' },
  outputs: { output: 'T' },
  attrs: formatlessAttrs,
};

export const Conv3DBackpropInput = defineOp({
  name: 'Conv3DBackpropInput',
  ...withOperands,
  expand: (b, [x, w, dy], attrs) => b.op(Conv3DBackpropInputV2, [b.shapeOf(x), w, dy], attrs),
});

export const Conv3DBackpropFilter = defineOp({
  name: 'Conv3DBackpropFilter',
  ...withOperands,
  expand: (b, [x, w, dy], attrs) => b.op(Conv3DBackpropFilterV2, [x, b.shapeOf(w), dy], attrs),
});

/** A depthwise filter `[height, width, channels, multiplier]` is a grouped one, `[height, width, 1, their product]`. */
function depthwiseRules(role: Role): Rules<ConvolutionAttrs> {
  const grouped = (b: Builder, sizes: readonly Extent[]): Extent[] => [
    ...sizes.slice(0, -2),
    1,
    b.sizes.product(sizes.slice(-2)),
  ];
  const regroup = (b: Builder, w: Operand): Operand => b.reshape(w, grouped(b, b.sizes.of(w)));
  return {
    sized: true,
    infer(inputs, attrs) {
      const convolver = convolverOf(attrs);
      const [x, w, dy] = inputs.map((each, i) => (i === role ? dimsIn(each, 4) : (each.shape ?? unknownDims(4))));
      const image = convolver.layout.dims(x, 'the input');
      const channels = mergeDims(image.channels, w.at(-2) ?? null, "the input's and the filter's channels");
      const filter: Dim[] = [...w.slice(0, -2), 1, dimProduct([channels, w.at(-1) ?? null])];
      const shapes = convolver.infer([convolver.layout.join({ ...image, channels }), filter, dy]);
      return [{ shape: role === Role.FILTER ? w : shapes[role] }];
    },
    expand(b, inputs, attrs) {
      const convolver = convolverOf(attrs);
      const trio = trioOf(b, role, inputs, 4);
      const [image, sizes] = [Role.INPUT, Role.FILTER].map((i) =>
        i === role ? (trio[i] as Extent[]) : b.sizes.of(inputs[i]),
      );
      const fits = b.sizes.equal(image[convolver.layout.channelAxis], sizes[2]);
      const groups = typeof sizes[2] === 'number' ? sizes[2] : undefined;
      const filter = role === Role.FILTER ? grouped(b, sizes) : regroup(b, inputs[Role.FILTER]);
      const result = convolver.expand(b, role, trio.with(Role.FILTER, filter), groups);
      const checked = b.check(result, fits, "the input's and the filter's channels differ");
      return role === Role.FILTER ? b.reshape(checked, sizes) : checked;
    },
    vjp(b, { inputs, attrs }, [cotangent]) {
      const convolver = convolverOf(attrs);
      if (role === Role.FILTER) return convolver.vjp(b, role, inputs, regroup(b, cotangent));
      const w = inputs[Role.FILTER];
      const gradients = convolver.vjp(b, role, inputs.with(Role.FILTER, regroup(b, w)), cotangent);
      const toFilter = (): Operand => b.reshapeLike(gradients[Role.FILTER]?.() as Operand, w);
      return gradients.with(Role.FILTER, toFilter).slice(0, inputs.length);
    },
  };
}

export const DepthwiseConv2dNative = defineOp({
  name: 'DepthwiseConv2dNative',
  ...forward,
  attrs: planarAttrs,
  ...depthwiseRules(Role.OUTPUT),
});

export const DepthwiseConv2dNativeBackpropInput = defineOp({
  name: 'DepthwiseConv2dNativeBackpropInput',
  ...toInput,
  attrs: planarAttrs,
  ...depthwiseRules(Role.INPUT),
});

export const DepthwiseConv2dNativeBackpropFilter = defineOp({
  name: 'DepthwiseConv2dNativeBackpropFilter',
  ...toFilter,
  attrs: planarAttrs,
  ...depthwiseRules(Role.FILTER),
});
