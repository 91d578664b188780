import { arange, gather, gelu, nn, random, scan, type Tensor, tensor, updateSlice, where, zeros } from 'tracegraph';

/** The most characters that the model sees at once. */
export const CONTEXT = 96;
const [WIDTH, HEADS, DEPTH] = [64, 4, 2];

interface Block {
  readonly norms: readonly nn.Norm[];
  readonly attention: nn.Attention;
  readonly widen: nn.Affine;
  readonly narrow: nn.Affine;
}

export interface Params {
  readonly tokens: Tensor;
  readonly positions: Tensor;
  readonly blocks: readonly Block[];
  readonly norm: nn.Norm;
  readonly output: nn.Affine;
}

/** One block's keys and values for every position so far, as `[CONTEXT, WIDTH]`. */
interface Cache {
  readonly keys: Tensor;
  readonly values: Tensor;
}

function initBlock(key: Tensor): Block {
  const [attention, widen, narrow] = random.split(key, 3);
  return {
    norms: [nn.initNorm(WIDTH), nn.initNorm(WIDTH)],
    attention: nn.initAttention(attention, WIDTH),
    widen: nn.initDense(widen, WIDTH, 4 * WIDTH),
    narrow: nn.initDense(narrow, 4 * WIDTH, WIDTH),
  };
}

export function initParams(key: Tensor, vocabulary: number): Params {
  const [tokens, positions, output, ...blocks] = random.split(key, 3 + DEPTH);
  return {
    tokens: nn.initEmbedding(tokens, vocabulary, WIDTH),
    positions: nn.initEmbedding(positions, CONTEXT, WIDTH),
    blocks: blocks.map(initBlock),
    norm: nn.initNorm(WIDTH),
    output: nn.initDense(output, WIDTH, vocabulary),
  };
}

type Attend = (x: Tensor, attention: nn.Attention, depth: number) => Tensor;

/** Training and generating differ only in how they attend. */
function forward(params: Params, ids: Tensor, positions: Tensor, attend: Attend): Tensor {
  let x = nn.embedding(ids, params.tokens).add(nn.embedding(positions, params.positions));
  for (const [depth, { norms, attention, widen, narrow }] of params.blocks.entries()) {
    x = x.add(attend(nn.layerNorm(x, norms[0]), attention, depth));
    x = x.add(nn.dense(gelu(nn.dense(nn.layerNorm(x, norms[1]), widen)), narrow));
  }
  return nn.dense(nn.layerNorm(x, params.norm), params.output);
}

/** The logits of the character after each of `ids`, which are `[batch, length]`. */
export function predict(params: Params, ids: Tensor): Tensor {
  const positions = arange(ids.dim(1), { dtype: 'int32' });
  return forward(params, ids, positions, (x, attention) =>
    nn.multiHeadAttention(x, attention, { heads: HEADS, causal: true }),
  );
}

/** Continues a prompt of one or more ids up to `CONTEXT`. Each step attends to the cache and adds one row to it. */
export function generate(params: Params, prompt: Tensor, key: Tensor, temperature: number): Tensor {
  const positions = arange(CONTEXT, { dtype: 'int32' });
  const padded = updateSlice(zeros([CONTEXT], { dtype: 'int32' }), prompt, [0]);
  const step = (
    { guess, caches }: { guess: Tensor; caches: Cache[] },
    position: Tensor,
  ): [{ guess: Tensor; caches: Cache[] }, Tensor] => {
    const id = where(position.less(prompt.shape[0]), gather(padded, position), guess);
    const filled: Cache[] = [];
    const logits = forward(params, id.expandDims(0), position, (x, attention, depth) => {
      const keys = updateSlice(caches[depth].keys, nn.dense(x, attention.key), [position, 0]);
      const values = updateSlice(caches[depth].values, nn.dense(x, attention.value), [position, 0]);
      filled.push({ keys, values });
      const options = { heads: HEADS, mask: positions.lessEqual(position) };
      return nn.dense(nn.attention(nn.dense(x, attention.query), keys, values, options), attention.output);
    });
    const next = random.categorical(random.foldIn(key, position), logits.squeeze().div(temperature));
    return [{ guess: next, caches: filled }, id];
  };
  const empty = zeros([CONTEXT, WIDTH]);
  const caches = params.blocks.map(() => ({ keys: empty, values: empty }));
  return scan(step, { guess: tensor(0, { dtype: 'int32' }), caches }, positions)[1];
}
