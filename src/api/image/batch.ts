import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { formatType } from '../../graph/shape.js';
import { build, operandOf } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';

/** A batch of images as it is, and one image as a batch of one. */
export function toBatch(b: Builder, caller: string, images: Tensor): Operand {
  const x = operandOf(images);
  if (!x.shape || x.rank === 4) return x;
  if (x.rank === 3) return b.expandDims(x, 0);
  throw invalid(`${caller} takes [height, width, channels] or a batch of them, not ${formatType(x)}`);
}

/** The body of a function that gives one image for one, and a batch for a batch. */
export function onBatch(caller: string, images: Tensor, action: (b: Builder, batch: Operand) => Operand): Tensor {
  return build((b) =>
    b.squeeze(action(b, toBatch(b, caller, images)), operandOf(images).shape?.length === 3 ? [0] : []),
  );
}
