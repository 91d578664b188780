import { conj as conjugate } from '../../ops/elementwise/family.js';
import { apply, build, operandOf, type TensorLike } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';

/** `real + imag * i` as complex64, from float32 parts that broadcast. */
export function complex(real: TensorLike, imag: TensorLike): Tensor {
  return apply('Complex', [real, imag]);
}

/** The real part. A real tensor is its own. */
export function real(z: Tensor): Tensor {
  return operandOf(z).dtype === 'complex64' ? apply('Real', [z]) : z;
}

/** The imaginary part, which for a real tensor is zeros. */
export function imag(z: Tensor): Tensor {
  return apply(operandOf(z).dtype === 'complex64' ? 'Imag' : 'ZerosLike', [z]);
}

/** The complex conjugate. A real tensor is its own. */
export function conj(z: Tensor): Tensor {
  return build((b) => conjugate(b, operandOf(z)));
}

/** The angle from the positive real axis, from -π to π. */
export function angle(z: Tensor): Tensor {
  return operandOf(z).dtype === 'complex64' ? apply('Angle', [z]) : apply('Atan2', [0, z]);
}
