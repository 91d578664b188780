import { type AttrSpec, attr } from '../../graph/attrs.js';
import type { Builder } from '../../graph/builder.js';
import { type DType, isComputable } from '../../graph/dtype.js';
import type { Operand } from '../../graph/operand.js';
import { HiddenKey } from '../../ops/control/hidden-key.js';
import { lengthOf } from '../../ops/control/lists.js';
import type { Converter, Converters, KeySource, Site } from './converter.js';

/** FNV-1a, as an int32. Keys need only differ, since each random op scrambles its own. */
export function hashOf(name: string): number {
  return Buffer.from(name).reduce((hash, byte) => Math.imul(hash ^ byte, 16777619), 0x811c9dc5 | 0);
}

/** The one key of a whole graph, from which those of its nodes follow. */
export function hiddenKey(b: Builder): KeySource {
  let key: Operand | undefined;
  return (seeds) => {
    key ??= b.op(HiddenKey, [], seeds);
    return key;
  };
}

function keyAt({ key, attr: read }: Site): Operand {
  return key({ seed: read('seed', attr.int(0)), seed2: read('seed2', attr.int(0)) });
}

/** An op that draws a tensor of the shape that its first input gives, and whose stateless twin takes a key next. */
const drawing = (twin: string, arity: number, typeAttr: string): Converter => ({
  arity,
  convert(site, [shape, ...parameters]) {
    const dtype = site.attr(typeAttr, attr.type());
    if (!isComputable(dtype)) return undefined;
    return site.b.execute(twin, [shape, keyAt(site), ...parameters], { dtype });
  },
});

const indexType: AttrSpec<DType> = attr.type(undefined, 'int64');

/** TensorFlow's stateful random ops. They draw from the same distributions here, but not the same numbers. */
export const randomConverters: Converters = {
  RandomUniform: drawing('StatelessRandomUniform', 1, 'dtype'),
  RandomStandardNormal: drawing('StatelessRandomNormal', 1, 'dtype'),
  TruncatedNormal: drawing('StatelessTruncatedNormal', 1, 'dtype'),
  RandomUniformInt: drawing('StatelessRandomUniformInt', 3, 'Tout'),
  Multinomial: {
    arity: 2,
    convert: (site, inputs) =>
      site.b.execute('StatelessMultinomial', [...inputs, keyAt(site)], {
        output_dtype: site.attr('output_dtype', indexType),
      }),
  },
  RandomShuffle: {
    arity: 1,
    convert(site, [x]) {
      const { b } = site;
      if (x.shape?.length === 0) return [x];
      const length = lengthOf(b, x);
      const ranks = b.op('StatelessRandomUniform', [[length], keyAt(site)], { dtype: 'float64' });
      return [b.gather(x, b.execute('TopKV2', [ranks, length])[1])];
    },
  },
};
