import type { Scalar } from '../../../graph/dtype.js';
import type { Facts, Operand } from '../../../graph/operand.js';
import { checkFits, padImages } from '../../../ops/nn/patches.js';
import type { Sweep } from '../../../ops/nn/window.js';
import type { OnnxBuilder } from '../../builder.js';
import type { OnnxAttrs } from '../../model.js';

/** ONNX Runtime's convolutions and pools refuse most empty tensors, which the expansions take in their stride. */
export const hasEmpty = (tensors: readonly Facts[]): boolean => tensors.some(({ shape }) => shape?.includes(0));

/** The `pads` attribute, if it does not depend on unknown sizes. */
export function knownPads(sweeps: readonly Sweep[]): number[] | undefined {
  const pads = [...sweeps.map(({ before }) => before), ...sweeps.map(({ after }) => after)];
  return pads.every((size) => typeof size === 'number') ? pads : undefined;
}

/** SAME_UPPER is TensorFlow's SAME, except that it refuses dilations, and crops for a stride beyond the window. */
export const padsItself = (sweeps: readonly Sweep[]): boolean =>
  sweeps.every(({ taps, stride, dilation }) => dilation === 1 && stride <= (taps as number));

/** The input and the attributes of an ONNX node that slides a window of known size. */
export function slidingOver(
  onnx: OnnxBuilder,
  x: Operand,
  sweeps: readonly Sweep[],
  fill?: Scalar,
): [Operand, OnnxAttrs] {
  const attrs = { kernel_shape: sweeps.map(({ taps }) => taps as number), strides: sweeps.map(({ stride }) => stride) };
  const pads = knownPads(sweeps);
  // ONNX Runtime rounds the number of stops towards zero, so it would give one for a window that does not fit.
  if (pads) return [sweeps.some(({ stride }) => stride > 1) ? checkFits(onnx, x, sweeps) : x, { ...attrs, pads }];
  return padsItself(sweeps) ? [x, { ...attrs, auto_pad: 'SAME_UPPER' }] : [padImages(onnx, x, sweeps, fill), attrs];
}
