import { attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { type DType, FLOATS, INDICES, REALS } from '../../graph/dtype.js';
import { unimplemented } from '../../graph/errors.js';
import { defineOp, noGradient, type Op, type PortSpec } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { entriesOf } from '../arrays/elements.js';
import { requireShape } from '../arrays/extents.js';
import { bits, type Distribution, normal, truncatedNormal, uniform } from './distributions.js';
import { fromWords, type Stream, streamOfSeed, toWords } from './philox.js';

const PHILOX = 1;
const AUTO_SELECT = 3;

/** How an op names its stream: by a seed, or in TensorFlow's `V2` ops by a key and a counter. */
interface Source {
  readonly inputs: Readonly<Record<string, PortSpec | string>>;
  readonly attrs: Readonly<Record<string, ReturnType<typeof attr.type>>>;
  readonly shapeType: string;
  check(operands: readonly Operand[]): void;
  stream(b: Builder, operands: readonly Operand[]): Stream;
}

const seeded: Source = {
  inputs: { seed: 'Tseed' },
  attrs: { T: attr.type(INDICES, 'int32'), Tseed: attr.type([...INDICES, 'uint32', 'uint64'], 'int64') },
  shapeType: 'T',
  check: ([seed]) => requireShape('seed', seed, [2]),
  stream: (b, [seed]) => streamOfSeed(b, seed),
};

const keyed: Source = {
  inputs: { key: 'uint64', counter: { type: 'uint64', rank: 1 }, alg: { type: 'int32', rank: 0, constant: true } },
  attrs: { Tshape: attr.type(INDICES, 'int32') },
  shapeType: 'Tshape',
  check: ([key]) => requireShape('key', key, [1]),
  stream(b, [key, counter, algorithm]) {
    if (algorithm.int !== PHILOX && algorithm.int !== AUTO_SELECT) {
      throw unimplemented(`random algorithm ${algorithm.int} is not supported`, { hint: "use alg='philox'" });
    }
    return { key: toWords(b, key), counter: toWords(b, b.slice(counter, [0], [2])) };
  },
};

/** What an op draws: its dtypes, its parameters, and how it makes its values from those of a distribution. */
interface Sampler {
  readonly dtype: ReturnType<typeof attr.type>;
  readonly distribution: Distribution;
  readonly parameters?: Readonly<Record<string, PortSpec>>;
  finish?(b: Builder, values: Operand, dtype: DType, parameters: readonly Operand[]): Operand;
}

const floats = (distribution: Distribution): Sampler => ({ dtype: attr.type(FLOATS, 'float32'), distribution });

const anyIntegers: Sampler = {
  dtype: attr.type([...INDICES, 'uint32', 'uint64'], 'uint64'),
  distribution: bits,
  finish: (b, values, dtype) => b.cast(values, dtype),
};

const boundedIntegers: Sampler = {
  dtype: attr.type([...INDICES, 'uint32', 'uint64']),
  distribution: bits,
  parameters: { minval: { type: 'dtype', rank: 0 }, maxval: { type: 'dtype', rank: 0 } },
  finish(b, values, dtype, [minval, maxval]) {
    const checked = b.check(maxval, b.less(minval, maxval), 'minval must be less than maxval');
    // Unsigned arithmetic wraps, so it serves a range that is wider than the dtype's largest value.
    const [low, high] = [minval, checked].map((bound) => b.cast(bound, 'uint64'));
    return b.cast(b.add(low, b.floorMod(values, b.sub(high, low))), dtype);
  },
};

function randomOp(name: string, source: Source, { dtype, distribution, parameters, finish }: Sampler): Op {
  return defineOp({
    name,
    inputs: { shape: { type: source.shapeType, rank: 1 }, ...source.inputs, ...parameters },
    outputs: { output: 'dtype' },
    attrs: { dtype, ...source.attrs },
    infer([shape, ...operands]) {
      source.check(operands);
      return [{ shape: entriesOf(shape) }];
    },
    expand(b, [shape, ...operands], attrs) {
      const count = b.sizes.product(b.sizes.unpack(shape));
      const drawn = distribution(b, source.stream(b, operands), count, attrs.dtype);
      const values = b.reshape(b.slice(drawn, [0], [count]), shape);
      return finish?.(b, values, attrs.dtype, operands.slice(-2)) ?? values;
    },
    vjp: noGradient,
  });
}

export const StatelessRandomUniform = randomOp('StatelessRandomUniform', seeded, floats(uniform));
export const StatelessRandomUniformV2 = randomOp('StatelessRandomUniformV2', keyed, floats(uniform));
export const StatelessRandomNormal = randomOp('StatelessRandomNormal', seeded, floats(normal));
export const StatelessRandomNormalV2 = randomOp('StatelessRandomNormalV2', keyed, floats(normal));
export const StatelessTruncatedNormal = randomOp('StatelessTruncatedNormal', seeded, floats(truncatedNormal));
export const StatelessTruncatedNormalV2 = randomOp('StatelessTruncatedNormalV2', keyed, floats(truncatedNormal));
export const StatelessRandomUniformInt = randomOp('StatelessRandomUniformInt', seeded, boundedIntegers);
export const StatelessRandomUniformIntV2 = randomOp('StatelessRandomUniformIntV2', keyed, boundedIntegers);
export const StatelessRandomUniformFullInt = randomOp('StatelessRandomUniformFullInt', seeded, anyIntegers);
export const StatelessRandomUniformFullIntV2 = randomOp('StatelessRandomUniformFullIntV2', keyed, anyIntegers);

const fromSeed = { inputs: { seed: 'Tseed' }, attrs: { Tseed: attr.type(INDICES, 'int64') } };

export const StatelessRandomGetKeyCounter = defineOp({
  name: 'StatelessRandomGetKeyCounter',
  ...fromSeed,
  outputs: { key: 'uint64', counter: 'uint64' },
  expand(b, [seed]) {
    seeded.check([seed]);
    const { key, counter } = streamOfSeed(b, seed);
    return [fromWords(b, key), fromWords(b, counter)];
  },
});

export const StatelessRandomGetAlg = defineOp({
  name: 'StatelessRandomGetAlg',
  inputs: {},
  outputs: { alg: 'int32' },
  expand: (b) => b.scalar(PHILOX, 'int32'),
});

export const StatelessRandomGetKeyCounterAlg = defineOp({
  name: 'StatelessRandomGetKeyCounterAlg',
  ...fromSeed,
  outputs: { key: 'uint64', counter: 'uint64', alg: 'int32' },
  expand: (b, inputs) => [...b.execute(StatelessRandomGetKeyCounter, inputs), b.scalar(PHILOX, 'int32')],
});

export const StatelessMultinomial = defineOp({
  name: 'StatelessMultinomial',
  inputs: { logits: { type: 'T', rank: 2 }, num_samples: { type: 'int32', rank: 0 }, seed: 'Tseed' },
  outputs: { output: 'output_dtype' },
  attrs: { T: attr.type(REALS), ...fromSeed.attrs, output_dtype: attr.type(INDICES, 'int64') },
  expand(b, [given, count, seed], { output_dtype }) {
    const logits = b.select(b.op('IsFinite', [b.cast(given, 'float64')]), b.cast(given, 'float64'), -Infinity);
    const totals = b.op('Cumsum', [b.exp(b.sub(logits, b.reduce('Max', logits, [1], true))), 1]);
    const fractions = b.op(StatelessRandomUniform, [[b.sizes.at(logits, 0), count], seed], { dtype: 'float64' });
    const targets = b.mul(fractions, b.reduce('Max', totals, [1], true));
    return b.op('UpperBound', [totals, targets], { out_type: output_dtype });
  },
  vjp: noGradient,
});
