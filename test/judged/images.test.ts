import { execute, round, tensor, trace, vjp } from 'tracegraph';
import { beforeAll, describe, test } from 'vitest';
import { ints, sample } from '../support.js';
import { expectMatch, runRawOps } from './raw-ops.js';

const [images, volumes] = [sample([2, 7, 8, 3]), sample([1, 5, 6, 4, 2])];
const colours = sample([2, 4, 5, 3], { low: 0 });
const tied = round(images);
const [boxes, scores] = [sample([20, 4], { low: 0 }), sample([20], { seed: 2 })];
const steps = (...spatial) => [1, ...spatial, 1];
const weights = (...shape) => sample(shape, { seed: 2 });

/** TensorFlow has no gradient for these, or only an approximate one. */
const valueOnly = (call) => ({ ...call, valueOnly: true });

const windowed = ['SAME', 'VALID'].flatMap((padding) => {
  const [flat, deep] = [steps(2, 1), steps(2, 1, 2)].map((strides) => ({ strides, padding }));
  return [
    { op: 'Conv2D', inputs: [images, weights(3, 2, 3, 4)], attrs: flat },
    {
      op: 'Conv2DBackpropInput',
      inputs: [ints([2, padding === 'SAME' ? 14 : 16, 8, 2]), weights(3, 1, 2, 3), images],
      attrs: flat,
    },
    {
      op: 'Conv2DBackpropFilter',
      inputs: [sample([2, padding === 'SAME' ? 14 : 16, 8, 2]), ints([3, 1, 2, 3]), images],
      attrs: flat,
    },
    { op: 'DepthwiseConv2dNative', inputs: [images, weights(3, 3, 3, 2)], attrs: { strides: steps(1, 1), padding } },
    { op: 'Conv3D', inputs: [volumes, weights(2, 3, 2, 2, 3)], attrs: deep },
    ...['MaxPool', 'AvgPool'].flatMap((op) => [
      { op, inputs: [tied], attrs: { ...flat, ksize: steps(3, 3) } },
      { op, inputs: [tied], attrs: { ksize: steps(2, 2), strides: steps(2, 2), padding } },
      { op: `${op}3D`, inputs: [round(volumes)], attrs: { ...deep, ksize: steps(2, 3, 2) } },
    ]),
    { op: 'Dilation2D', inputs: [tied, round(weights(2, 3, 3))], attrs: { ...flat, rates: steps(1, 2) } },
    { op: 'ExtractImagePatches', inputs: [images], attrs: { ...flat, ksizes: steps(2, 3), rates: steps(2, 1) } },
    { op: 'ExtractVolumePatches', inputs: [volumes], attrs: { ...deep, ksizes: steps(3, 3, 2) } },
  ];
});

const resizes = [ints([12, 3]), ints([14, 32])].flatMap((size) => [
  ...['ResizeBilinear', 'ResizeNearestNeighbor', 'ResizeBicubic'].flatMap((op) =>
    [{}, { align_corners: true }, { half_pixel_centers: true }].map((attrs) => ({ op, inputs: [images, size], attrs })),
  ),
  ...[false, true].map((align_corners) =>
    valueOnly({ op: 'ResizeArea', inputs: [images, size], attrs: { align_corners } }),
  ),
]);

const calls = [
  ...windowed,
  ...resizes,
  ...'lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic'.split(' ').map((kernel_type) => ({
    op: 'ScaleAndTranslate',
    inputs: [images, ints([5, 11]), tensor([0.6, 1.3]), tensor([1.2, -2])],
    attrs: { kernel_type },
  })),
  { op: 'CropAndResize', inputs: [images, sample([3, 4], { low: -0.2, high: 1.2 }), ints([1, 0, 1]), ints([4, 3])] },
  ...['CONSTANT', 'NEAREST', 'REFLECT', 'WRAP'].flatMap((fill_mode) =>
    ['NEAREST', 'BILINEAR'].map((interpolation) =>
      valueOnly({
        op: 'ImageProjectiveTransformV3',
        inputs: [images, tensor([[2.13, -1.71, 3.3, 0.93, 1.87, -9.1, 0.02, -0.01]]), ints([6, 9]), tensor(3)],
        attrs: { fill_mode, interpolation },
      }),
    ),
  ),
  { op: 'LRN', inputs: [images], attrs: { depth_radius: 1, alpha: 0.5, beta: 0.75 } },
  { op: 'FusedBatchNormV3', inputs: [images, ...[1, 2, 3, 4].map((seed) => sample([3], { seed, low: 0 }))] },
  ...[
    { op: 'RGBToHSV', inputs: [colours] },
    { op: 'HSVToRGB', inputs: [colours] },
    ...['AdjustHue', 'AdjustSaturation', 'AdjustContrastv2'].map((op) => ({ op, inputs: [colours, tensor(0.7)] })),
    ...[0, 0.3].map((sigma) => ({
      op: 'NonMaxSuppressionV5',
      inputs: [boxes, scores, ints(15), tensor(0.2), tensor(-0.7), tensor(sigma)],
    })),
    {
      op: 'CombinedNonMaxSuppression',
      inputs: [boxes.reshape([2, 10, 1, 4]), weights(2, 10, 3), ints(4), ints(14), tensor(0.2), tensor(0)],
    },
  ].map(valueOnly),
];

const outputOf = ({ op, attrs }, inputs) => execute(op, inputs, attrs)[0];
const cotangentOf = (call) => (call.valueOnly ? undefined : sample(outputOf(call, call.inputs).shape, { seed: 3 }));

/** The output, and then the gradient of each float input. */
function evaluate(call, inputs) {
  if (call.valueOnly) return [outputOf(call, inputs)];
  const floats = inputs.filter(({ dtype }) => dtype === 'float32');
  const [output, pull] = vjp(
    (xs) =>
      outputOf(
        call,
        inputs.map((x) => xs[floats.indexOf(x)] ?? x),
      ),
    floats,
  );
  return [output, ...pull(cotangentOf(call))];
}

const expected = new Map();
beforeAll(() => {
  const answers = runRawOps(calls.map((call) => ({ ...call, cotangent: cotangentOf(call) })));
  for (const [i, { output, gradients }] of answers.entries()) expected.set(calls[i], [output, ...(gradients ?? [])]);
});

describe.each(['cpu', 'gpu'])('as in TensorFlow, on the %s', (device) => {
  test.each(calls)('$op with $attrs', (call) => {
    const source = call.inputs.find(({ dtype }) => dtype === 'float32');
    const results = trace(
      (first) =>
        evaluate(
          call,
          call.inputs.map((x) => (x === source ? first : x)),
        ),
      { device },
    );
    for (const [i, result] of results(source).entries()) expectMatch(result, expected.get(call)[i], 1e-4);
  });
});
