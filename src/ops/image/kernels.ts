import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';

/** How much a pixel counts towards a sample, by its distance. Nothing beyond the radius does. */
export interface Kernel {
  readonly radius: number;
  weight(b: Builder, distance: Operand): Operand;
}

/** A cubic spline, given by its coefficients, highest power first, for distances below 1 and from 1 to 2. */
function cubic(near: readonly number[], far: readonly number[]): Kernel {
  return {
    radius: 2,
    weight(b, x) {
      const horner = ([first, ...rest]: readonly number[]): Operand =>
        rest.reduce((sum, coefficient) => b.add(b.mul(sum, x), coefficient), b.scalar(first, x.dtype));
      return b.select(b.less(x, 1), horner(near), b.select(b.less(x, 2), horner(far), 0));
    },
  };
}

/** Keys' cubic, whose slope at a distance of 1 is `a`. */
export const keys = (a: number): Kernel => cubic([a + 2, -(a + 3), 0, 1], [a, -5 * a, 8 * a, -4 * a]);

function lanczos(radius: number): Kernel {
  return {
    radius,
    weight(b, x) {
      const angle = b.mul(x, Math.PI);
      const sines = b.mul(b.op('Sin', [angle]), b.op('Sin', [b.div(angle, radius)]));
      const lobes = b.div(b.mul(sines, radius), b.square(angle));
      return b.select(b.greater(x, radius), 0, b.select(b.lessEqual(x, 1e-3), 1, lobes));
    },
  };
}

export const KERNELS = {
  lanczos1: lanczos(1),
  lanczos3: lanczos(3),
  lanczos5: lanczos(5),
  gaussian: { radius: 1.5, weight: (b, x) => b.select(b.less(x, 1.5), b.exp(b.mul(b.square(x), -2)), 0) },
  box: { radius: 1, weight: (b, x) => b.mul(b.sub(1, b.op('Sign', [b.sub(x, 0.5)])), 0.5) },
  triangle: { radius: 1, weight: (b, x) => b.maximum(b.sub(1, x), 0) },
  keyscubic: keys(-0.5),
  mitchellcubic: cubic([7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9]),
} satisfies Record<string, Kernel>;
