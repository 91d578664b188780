import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import { isKnown } from '../../graph/shape.js';
import { BiasAdd, LayerNorm, Mean, Mul, Neg, Rsqrt, Sqrt, SquaredDifference, Sub } from '../../ops/all.js';
import { ADDITIONS, argumentsOf, DIVISIONS, eitherOrder, fitsWithin, producedBy } from '../patterns.js';
import { on, type Rule } from '../rewrite.js';
import { factorsOf, isMonomial, plusScalar, reducedRow } from './factors.js';

interface Normalised {
  readonly x: Operand;
  readonly epsilon: number;
  readonly scale?: Operand;
}

/** The `x` of `x - mean(x)`, given those two operands. */
const centre = ([x, mean]: readonly (Operand | undefined)[]): Operand | undefined =>
  x && reducedRow(mean, Mean) === x ? x : undefined;

/** The `x` and the ε of `variance(x) + ε`. */
function spreadOf(sum: Operand | undefined): Normalised | undefined {
  const [variance, epsilon = 0] = plusScalar(sum) ?? [];
  const squares = reducedRow(variance, Mean);
  if (!squares) return undefined;
  const factors = factorsOf(squares, undefined, 1);
  const deviations = isMonomial(factors, 1, factors.others[0], 2) ? argumentsOf(factors.others[0], Sub) : [];
  const x = centre(deviations) ?? centre(argumentsOf(squares, SquaredDifference));
  return x?.dtype === 'float32' && isKnown(x.dims.at(-1)) ? { x, epsilon } : undefined;
}

const isPerFeature = (vector: Operand, x: Operand): boolean =>
  fitsWithin(vector.shape, x.shape) && vector.dims.slice(0, -1).every((dim) => dim === 1);

/** rsqrt(variance + ε), perhaps times a scale. */
function gainOf(gain: Operand): Normalised | undefined {
  const plain = (y: Operand): Normalised | undefined => spreadOf(argumentsOf(y, Rsqrt)[0]);
  return plain(gain) ?? withScale(gain, plain);
}

function withScale(product: Operand, find: (y: Operand) => Normalised | undefined): Normalised | undefined {
  return eitherOrder(argumentsOf(product, Mul), (y, scale) => {
    const found = find(y);
    return found && !found.scale && isPerFeature(scale, found.x) ? { ...found, scale } : undefined;
  });
}

/** (x - mean) × gain, or (x - mean) / sqrt(variance + ε). */
function standardised(y: Operand): Normalised | undefined {
  const over = (centred: Operand | undefined, found: Normalised | undefined): Normalised | undefined =>
    found && centre(argumentsOf(centred, Sub)) === found.x ? found : undefined;
  const [dividend, divisor] = argumentsOf(y, DIVISIONS);
  return (
    over(dividend, spreadOf(argumentsOf(divisor, Sqrt)[0])) ??
    eitherOrder(argumentsOf(y, Mul), (centred, gain) => over(centred, gainOf(gain)))
  );
}

/** x × gain + (offset - mean × gain), as Keras writes it. Returns the offset too. */
function rearranged(scaled: Operand, shift: Operand): [Normalised, Operand] | undefined {
  return eitherOrder(argumentsOf(scaled, Mul), (x, gain) => {
    const found = gainOf(gain);
    if (found?.x !== x) return undefined;
    const isMeanTimesGain = (product: Operand | undefined, meanOf: (y: Operand) => Operand | undefined): boolean =>
      eitherOrder(argumentsOf(product, Mul), (y, by) => (by === gain && centre([x, meanOf(y)])) || undefined) === x;
    const [minuend, subtrahend] = argumentsOf(shift, Sub);
    const offset = isMeanTimesGain(subtrahend, (y) => y)
      ? minuend
      : eitherOrder(argumentsOf(shift, ADDITIONS), (product, rest) =>
          isMeanTimesGain(product, (y) => argumentsOf(y, Neg)[0]) ? rest : undefined,
        );
    return offset && [found, offset];
  });
}

function layerNorm(b: Builder, { x, epsilon, scale }: Normalised, offset: Operand): Operand {
  const spread = (y: Operand): Operand => b.broadcastTo(b.reshape(y, [-1]), [x.dims.at(-1) as number]);
  return b.op(LayerNorm, [x, spread(scale ?? b.scalar(1, x.dtype)), spread(offset)], { epsilon });
}

/** Layer normalisation over the last axis, up to the addition of its offset. */
export const recogniseLayerNorm: Rule = on<unknown>([...ADDITIONS, BiasAdd], ({ node, inputs }, b) =>
  eitherOrder(node.attrs.data_format === 'NCHW' ? [] : inputs, (y, shift) => {
    if (!producedBy<unknown>(y, [Mul, ...DIVISIONS])) return undefined;
    const [found, offset] = rearranged(y, shift) ?? [standardised(y) ?? withScale(y, standardised), shift];
    return found && isPerFeature(offset, found.x) ? layerNorm(b, found, offset) : undefined;
  }),
);
