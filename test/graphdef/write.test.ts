import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  add,
  compile,
  concat,
  cond,
  customGrad,
  execute,
  grad,
  greater,
  less,
  load,
  matmul,
  mul,
  neg,
  save,
  scan,
  serialize,
  spec,
  sum,
  tanh,
  tensor,
  trace,
  updateSlice,
  variable,
  whileLoop,
} from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { expectClose, expectError, expectRejection, ints, sample, temporaryFolder } from '../support.js';
import {
  constant,
  definition,
  FLOAT,
  func,
  INT,
  library,
  loadContent,
  loadText,
  node,
  POWER,
  placeholder,
  text,
} from './support.js';

const graphOf = (f, shape: (number | string)[] = [3, 2]) => trace(f).concrete(spec('float32', shape)).graph;
const w = sample([2, 2]);
const running = (xs, options = {}) =>
  scan((total, x) => [tanh(add(total, x)), mul(total, x)], sum(xs, { axis: 0 }), xs, options)[1];

const PROGRAMS = {
  'a layer': (x) => tanh(matmul(x, w)),
  'a branch': (x) =>
    cond(
      greater(sum(x), 0),
      () => neg(x),
      () => mul(x, x),
    ),
  'a growing loop': (x) =>
    whileLoop(
      ([i]) => less(i, 2),
      ([i, y]) => [add(i, 1), concat([y, y])],
      [ints(0), x],
      { signature: [spec('int32', []), spec('float32', [null, 2])] },
    )[1],
  'a scan': running,
  'a reverse scan': (x) => running(x, { reverse: true }),
  "a scan's gradient": grad((x) => sum(running(x))),
  'a custom gradient': customGrad((x) => [neg(x), (dy) => [dy]]),
  'a slice update': (x) => updateSlice(x, tensor([[9]]), [1, 1]),
};

describe.for(Object.entries(PROGRAMS))('%s', ([, f]) => {
  test.for([
    ['graphdef', 3],
    ['graphdef-text', 'rows'],
  ] as const)('comes back from %s with %s rows', async ([format, rows]) => {
    const x = sample([3, 2], { seed: 2 });
    const content = serialize(graphOf(f, [rows, 2]), format);
    expect(serialize(graphOf(f, [rows, 2]), format)).toEqual(content);
    const model = await loadContent(content);
    expect([model.graph.inputs, model.graph.outputs].map(Object.keys)).toEqual([['input'], ['output']]);
    expectClose(model({ input: x }).output, f(x));
  });
});

test('a scan comes back as a scan', async () => {
  const { graph } = await loadContent(serialize(graphOf(running), 'graphdef'));
  expect(graph.nodes.find(({ op }) => op === 'Loop')?.attrs.scanned).toBe(1);
  expect(String(graph)).not.toMatch(/List(Write|Push)/);
});

test('functions that differ have different names, since TensorFlow keeps those of all files together', () => {
  const [first, second] = [1, 2].map((k) => {
    const graph = graphOf((x) =>
      cond(
        greater(sum(x), 0),
        () => mul(x, k),
        () => x,
      ),
    );
    return serialize(graph, 'graphdef-text').match(/then_[\da-f]{16}/)?.[0];
  });
  expect(first).toBeDefined();
  expect(first).not.toBe(second);
});

test.for(['float16', 'float64', 'int8', 'int64', 'uint16', 'uint64', 'bool', 'complex64'] as const)(
  '%s constants keep their bits',
  async (dtype) => {
    for (const length of [2, 40]) {
      const value = execute('Cast', [sample([length], { low: 0, high: 100 })], { DstT: dtype })[0];
      const model = await loadContent(serialize(trace(() => value).concrete().graph, 'graphdef-text'));
      expect(model().output.dataSync()).toEqual(value.dataSync());
    }
  },
);

test('a variable that is written is an input, and an output with _out', async () => {
  const count = variable(tensor(1), { name: 'count' });
  const { graph } = trace(() => void count.assign(add(count, 1))).concrete();
  expect((await loadContent(serialize(graph, 'graphdef')))({ count: tensor(5) }).count_out.item()).toBe(6);
});

test('an unknown op survives with its attributes, its functions and its place', async () => {
  const { graph } = await loadText([
    placeholder('x'),
    node('odd', 'Mystery', ['x'], { mode: text('é'), sizes: 'list { i: 1 i: 2 }', f: func('helper') }),
    node('y', 'Neg', ['odd:1'], { T: FLOAT }),
    library(definition('helper', { a: INT }, [constant('k', 3, INT)], [[INT, 'k:output:0']])),
  ]);
  const written = serialize(graph, 'graphdef-text');
  expect(written).toMatch(/name: "helper"/);
  expect(String((await loadContent(written)).graph)).toBe(String(graph));
  expectError(() => serialize(graph, 'onnx'), 'UNIMPLEMENTED', /not supported: Mystery/);
});

test("unknown ops survive in a loop's test and body", async () => {
  const inBody = node('odd', 'Mystery', ['p']).replace('node', 'node_def');
  const inTest = node('most', 'Enigma', ['n']).replace('node', 'node_def');
  const { graph } = await loadText([
    POWER.join('\n')
      .replace(/node_def \{ name: "call"(.*?)"p"/, `${inBody} node_def { name: "call"$1"odd:result:0"`)
      .replace(
        /node_def \{ name: "less"(.*?)"n"/,
        `${inTest} node_def { name: "less" attr { key: "T" value { ${INT} } }$1"most:bound:0"`,
      ),
  ]);
  const written = serialize(graph, 'graphdef-text');
  expect(written).toMatch(/"most:bound:0".*"odd:result:0"|"odd:result:0".*"most:bound:0"/s);
  const again = await loadContent(written);
  expectError(() => again({ x: tensor(1), n: ints(1) }), 'UNIMPLEMENTED', /not supported: Enigma, Mystery/);
});

test('an unknown op on a list that has become dense is not written', async () => {
  const { graph } = await loadText([
    placeholder('x', FLOAT, [2]),
    constant('any', -1, INT),
    node('list', 'TensorListFromTensor', ['x', 'any'], { element_dtype: FLOAT }),
    node('both', 'TensorListConcatLists', ['list', 'list'], { element_dtype: FLOAT }),
    node('y', 'TensorListStack', ['both', 'any'], { element_dtype: FLOAT }),
  ]);
  expectError(() => serialize(graph, 'graphdef'), 'UNIMPLEMENTED', /TensorListConcatLists.*dense/);
});

describe('save', () => {
  const graph = graphOf(PROGRAMS['a layer']);

  test.for([
    ['net.pb', 'graphdef'],
    ['mon modèle.PBTXT', 'graphdef-text'],
    ['net.onnx', 'onnx'],
  ] as const)('writes %s as %s', async ([name, format]) => {
    const path = join(temporaryFolder(), name);
    await save(graph, path);
    expect(readFileSync(path).equals(Buffer.from(serialize(graph, format)))).toBe(true);
  });

  test('writes large weights whole', async () => {
    const large = sample([2, 20_000]);
    const path = join(temporaryFolder(), 'large.pb');
    await save(
      graphOf((x) => matmul(x, large)),
      path,
    );
    expectClose((await load(path))({ input: sample([3, 2]) }).output, matmul(sample([3, 2]), large));
  });

  test('leaves the old file whole when it fails', async () => {
    const folder = temporaryFolder();
    writeFileSync(join(folder, 'net.onnx'), 'old');
    const unknown = await loadText([placeholder('x'), node('y', 'Mystery', ['x'])], { outputs: ['y'] });
    await expectRejection(save(unknown.graph, join(folder, 'net.onnx')), 'UNIMPLEMENTED', /Mystery/);
    expect(readFileSync(join(folder, 'net.onnx'), 'utf8')).toBe('old');
    expect(readdirSync(folder)).toEqual(['net.onnx']);
  });

  test('says what it takes', async () => {
    const path = join(temporaryFolder(), 'net.xyz');
    await expectRejection(save(graph, path), 'INVALID_ARGUMENT', /\.pbtxt/);
    await expectRejection(save(graph, path, { format: 'onx' }), 'INVALID_ARGUMENT', /onnx/);
    await expectRejection(save(compile(graph), path), 'INVALID_ARGUMENT', /model\.graph/);
  });
});
