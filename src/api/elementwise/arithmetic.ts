import { apply, type TensorLike } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';

/** `x + y`. Integers wrap around. */
export function add(x: TensorLike, y: TensorLike): Tensor {
  return apply('AddV2', [x, y]);
}

/** `x * y`. Integers wrap around. */
export function mul(x: TensorLike, y: TensorLike): Tensor {
  return apply('Mul', [x, y]);
}
