import type { Facts, Operand } from '../../graph/operand.js';
import { isKnown } from '../../graph/shape.js';
import { heightAndWidth } from '../../ops/image/images.js';
import { checkCandidates } from '../../ops/image/suppression.js';
import { Layout } from '../../ops/nn/layout.js';
import type { OnnxBuilder } from '../builder.js';
import type { OnnxAttrs } from '../model.js';
import { hasEmpty } from './nn/window.js';
import type { Lowerings } from './row.js';

const NHWC = new Layout(4, false);

/** Resizes with the channels first, where the convolutions around it have them. */
function resize(onnx: OnnxBuilder, [images, size]: readonly Operand[], attrs: OnnxAttrs, output: Facts): Operand {
  const x = NHWC.toChannelsFirst(onnx, images);
  const sizes = onnx.int64([...onnx.sizes.of(x).slice(0, 2), ...heightAndWidth(onnx, size)]);
  const { batch, channels, spatial } = NHWC.dims(output.shape);
  const resized = onnx.node('Resize', [x, undefined, undefined, sizes], attrs, {
    shape: [batch, channels, ...spatial],
  });
  return NHWC.fromChannelsFirst(onnx, resized);
}

export const image = {
  // Integer pixels are left to the expansion, which keeps a flat area exact, so that it survives a cast back.
  ResizeBilinear(onnx, inputs, { T, align_corners, half_pixel_centers }, [output]) {
    if (T !== 'float32' || hasEmpty(inputs)) return undefined;
    const origin = align_corners ? 'align_corners' : half_pixel_centers ? 'half_pixel' : 'asymmetric';
    return resize(onnx, inputs, { mode: 'linear', coordinate_transformation_mode: origin }, output);
  },

  // The kernel rounds coordinates in its own way, which picks TensorFlow's pixel for sure only when they are exact.
  ResizeNearestNeighbor(onnx, inputs, { T, align_corners }, [output]) {
    const isDoubled = (axis: number): boolean => {
      const [from, to] = [inputs[0], output].map(({ shape }) => shape?.[axis]);
      return isKnown(from) && isKnown(to) && to >= from && Number.isInteger(Math.log2(to / from));
    };
    if (T !== 'float32' || align_corners || hasEmpty(inputs) || ![1, 2].every(isDoubled)) return undefined;
    const attrs = { mode: 'nearest', coordinate_transformation_mode: 'asymmetric', nearest_mode: 'floor' };
    return resize(onnx, inputs, attrs, output);
  },

  NonMaxSuppressionV3(onnx, inputs) {
    const [boxes, scores, most, ...thresholds] = inputs;
    const operands = [
      onnx.expandDims(onnx.convert(boxes, 'float32'), 0),
      onnx.expandDims(onnx.expandDims(onnx.convert(checkCandidates(onnx, inputs), 'float32'), 0), 0),
      onnx.reshape(onnx.int64(most), [1]),
      ...thresholds.map((each) => onnx.reshape(onnx.convert(onnx.convert(each, scores.dtype), 'float32'), [1])),
    ];
    const triples = onnx.node('NonMaxSuppression', operands, {}, { dtype: 'int64', shape: [null, 3] });
    return onnx.convert(onnx.gather(triples, 2, 1), 'int32');
  },
} satisfies Lowerings;
