import { type DType, finiteRange, isInteger } from '../../graph/dtype.js';
import type { Inferred } from '../../graph/op.js';
import { type Facts, MAX_FOLLOWED_ELEMENTS } from '../../graph/operand.js';
import { broadcastShapes, type Dim, elementCount, isKnown, isStatic, type Shape } from '../../graph/shape.js';

/** One element of an integer or bool result, from the matching element of each input. A symbol is never negative. */
export type Follow = (...elements: Dim[]) => Dim;

/** Follows an op only where all of its operands are numbers. */
export const whenKnown =
  (compute: (...values: number[]) => number | boolean): Follow =>
  (...elements) =>
    isStatic(elements) ? Number(compute(...elements)) : null;

/** The broadcast shape of the inputs and, for a small integer or bool result, what `follow` makes of their elements. */
export function inferElementwise(inputs: readonly Facts[], dtype: DType, follow?: Follow): Inferred[] {
  const shape = inputs.reduce<Shape>((joint, input) => broadcastShapes(joint, input.shape), []);
  if (!follow || !inputs.some(({ elements }) => elements) || !(isInteger(dtype) || dtype === 'bool')) {
    return [{ shape }];
  }
  if (!isStatic(shape) || elementCount(shape) > MAX_FOLLOWED_ELEMENTS) return [{ shape }];
  const elements = Array.from({ length: elementCount(shape) }, (_, position) =>
    heldBy(dtype, follow(...inputs.map((input) => elementAt(input, position, shape)))),
  );
  return [{ shape, elements }];
}

/** The element of `input` that broadcasts to a row-major position in `shape`. */
function elementAt({ shape: own, elements }: Facts, position: number, shape: readonly number[]): Dim {
  if (!elements || !isStatic(own)) return null;
  let [index, stride, rest] = [0, 1, position];
  for (let back = 1; back <= own.length; back++) {
    const [size, fullSize] = [own[own.length - back], shape[shape.length - back]];
    index += (rest % size) * stride;
    stride *= size;
    rest = Math.floor(rest / fullSize);
  }
  return elements[index];
}

/** Unknown if the dtype would wrap the value around, or if it came of a division by zero. */
function heldBy(dtype: DType, element: Dim): Dim {
  if (!isKnown(element)) return dtype === 'int32' || dtype === 'int64' ? element : null;
  const [lowest, highest] = finiteRange(dtype);
  // Adding zero turns -0 into 0.
  return Number.isSafeInteger(element) && element >= lowest && element <= highest ? element + 0 : null;
}
