import { grad, mul, serialize, sum, tensor, trace } from 'tracegraph';
import { expect, test } from 'vitest';
import { expectClose } from '../support.js';
import { carried, constant, counting, entering, FLOAT, INT, loadContent, loadText, node } from './support.js';

const drawing = (op: string, attrs = {}) => [
  constant('shape', [2000], INT),
  node('y', op, ['shape'], { dtype: FLOAT, ...attrs }),
];
const draw = (model) => Array.from<number>(model().y.dataSync());
const mean = (values: number[]) => values.reduce((total, value) => total + value) / values.length;

test.for([
  { op: 'RandomUniform', average: 0.5, square: 1 / 3 },
  { op: 'RandomStandardNormal', average: 0, square: 1 },
  { op: 'TruncatedNormal', average: 0, square: 0.774 },
])('$op draws from its distribution', async ({ op, average, square }) => {
  const values = draw(await loadText(drawing(op, { seed: 'i: 1' })));
  expect(mean(values)).toBeCloseTo(average, 1);
  expect(Math.abs(mean(values.map((value) => value * value)) - square)).toBeLessThan(0.1);
});

test('each call draws afresh, traced or not, and a seed repeats the whole sequence', async () => {
  const [first, second] = await Promise.all([0, 1].map(() => loadText(drawing('RandomUniform', { seed2: 'i: 7' }))));
  expect(first.graph.inputs).toEqual({});
  const traced = trace(() => second());
  const calls = [draw(first), draw(first)];
  expect(calls[0]).not.toEqual(calls[1]);
  expect([draw(traced), draw(traced)]).toEqual(calls);
});

test('without a seed, two loads differ', async () => {
  const [first, second] = await Promise.all([0, 1].map(() => loadText(drawing('RandomUniform'))));
  expect(draw(first)).not.toEqual(draw(second));
});

test('equal nodes, and the iterations of a loop, draw different numbers', async () => {
  const model = await loadText(
    [
      ...drawing('RandomUniform'),
      node('twin', 'RandomUniform', ['shape'], { dtype: FLOAT }),
      constant('count', 2, INT),
      ...counting('loop', 'count'),
      ...carried('last', 'loop', 'y', 'noise'),
      ...carried('before', 'loop', 'y', 'last/now'),
      entering('size', 'loop', 'shape'),
      node('noise', 'RandomUniform', ['size'], { dtype: FLOAT }),
    ],
    { outputs: ['y', 'twin', 'last/exit', 'before/exit'] },
  );
  expect(new Set(Object.values(model()).map((each) => String(each.dataSync()))).size).toBe(4);
});

test('a gradient sees the numbers that its value saw', async () => {
  const model = await loadText(drawing('RandomUniform'));
  const f = (x) => {
    const { y } = model();
    return [sum(mul(x, y)), y];
  };
  const [gradient, noise] = trace(grad(f, { hasAux: true }))(tensor(1));
  expectClose(gradient, sum(noise));
});

test('RandomShuffle permutes rows', async () => {
  const rows = Array.from({ length: 50 }, (_, i) => i);
  const shuffled = draw(await loadText([constant('rows', rows), node('y', 'RandomShuffle', ['rows'])]));
  expect(shuffled).not.toEqual(rows);
  expect(shuffled.sort((a, b) => a - b)).toEqual(rows);
});

test('a saved graph is still random', async () => {
  const { graph } = await loadText(drawing('RandomUniform'));
  const again = await loadContent(serialize(graph, 'graphdef'));
  expect(draw(again)).not.toEqual(draw(again));
  expect(Buffer.from(serialize(graph, 'onnx')).includes('RandomUniform')).toBe(true);
});
