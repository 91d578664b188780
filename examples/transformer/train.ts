// Trains a character-level transformer on a text file, writes with it, and exports the writer to ONNX.
//   npx jiti examples/transformer/train.ts README.md --prompt 'The '
import { mkdirSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { parseArgs } from 'node:util';
import { arange, gather, nn, optim, random, save, spec, type Tensor, tensor, trace, valueAndGrad } from 'tracegraph';
import { showProgress } from '../progress.js';
import { CONTEXT, generate, initParams, type Params, predict } from './model.js';

const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    steps: { type: 'string', default: '1000' },
    prompt: { type: 'string' },
    out: { type: 'string', default: 'out/generator.onnx' },
  },
});

function refuse(message: string): never {
  console.error(message);
  process.exit(2);
}

if (positionals.length !== 1) refuse('usage: train.ts TEXT_FILE [--steps N] [--prompt TEXT] [--out FILE]');
const text = [...new TextDecoder().decode(readFileSync(positionals[0])).replaceAll('\r\n', '\n')];
if (text.length <= CONTEXT) refuse(`the text must be longer than ${CONTEXT} characters`);
const alphabet = [...new Set(text)].sort();
const prompt = flags.prompt ? [...flags.prompt].slice(0, CONTEXT) : text.slice(0, 8);
if (!prompt.every((character) => alphabet.includes(character)))
  refuse('the prompt has a character that the text lacks');
const encode = (characters: string[]): Tensor => tensor(Int32Array.from(characters, (each) => alphabet.indexOf(each)));

const BATCH = 16;
const steps = Number(flags.steps);
const corpus = encode(text);
const [initKey, batchKey, sampleKey] = random.split(random.key(0), 3);
const adam = optim.adamw({ learningRate: optim.warmup(20, optim.cosineDecay({ start: 6e-3, steps })) });

const trainStep = trace((params: Params, state: optim.OptimizerState<Params>) => {
  const starts = random.integers(random.foldIn(batchKey, state.step), [BATCH, 1], { max: text.length - CONTEXT });
  const places = starts.add(arange(CONTEXT, { dtype: 'int32' }));
  const lossOf = (p: Params): Tensor =>
    nn.crossEntropy(predict(p, gather(corpus, places)), gather(corpus, places.add(1)));
  const [loss, gradients] = valueAndGrad(lossOf)(params);
  return { loss, next: adam.update(params, optim.clipByGlobalNorm(gradients, 1), state) };
});

let params = initParams(initKey, alphabet.length);
let state = adam.init(params);
for (let step = 1; step <= steps; step++) {
  const { loss, next } = trainStep(params, state);
  [params, state] = next;
  showProgress(step, steps, `loss ${loss.item().toFixed(3)}`);
}

const write = trace((inputs: { prompt: Tensor; key: Tensor }) => generate(params, inputs.prompt, inputs.key, 0.5), {
  signature: [{ prompt: spec('int32', ['length']), key: spec('int32', [2]) }],
});
const ids = write({ prompt: encode(prompt), key: sampleKey }).toArray(1);
console.log(ids.map((id) => alphabet[id]).join(''));

mkdirSync(dirname(flags.out), { recursive: true });
await save(write.concrete().graph, flags.out);
console.error(`wrote ${flags.out}, whose ids stand for ${JSON.stringify(alphabet.join(''))}`);
