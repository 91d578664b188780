import { readFileSync } from 'node:fs';
import { saveNpy, serialize, spec, tensor, trace } from 'tracegraph';
import { beforeAll, describe, expect, test } from 'vitest';
import { DECODER, NET, project } from './support.js';

const node = (name: string, op: string, input: string) =>
  `node { name: "${name}" op: "${op}" input: "${input}" attr { key: "T" value { type: DT_FLOAT } } }`;

const { at, cli } = project({
  'net.ts': NET,
  'decoder.pbtxt': DECODER,
  'cut.pb': serialize(trace((x) => x.neg()).concrete(spec('float32', [2])).graph, 'graphdef').subarray(0, 30),
  'cycle.pbtxt': node('a', 'Neg', 'b') + node('b', 'Neg', 'a'),
  'dangling.pbtxt': node('a', 'Neg', 'nowhere'),
  'short.pbtxt': `node { name: "c" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value"
    value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } tensor_content: "abc" } } } }`,
  'throws.ts': "console.log('once');\nthrow new RangeError('no data');",
  'late.js': 'export default (x) => x.nothing();',
  'empty.js': 'export default (x) => {};',
  'syntax.ts': 'const a = ;',
  'imports.js': "import 'not-installed';",
  'waits.mjs': 'await new Promise(() => {});',
  'arithmetic.js': `import { cast, floorDiv, gather } from 'tracegraph';
    export const pick = (x, i) => gather(x, cast(i, 'int32'));
    export const divide = (x, y) => floorDiv(cast(x, 'int32'), cast(y, 'int32'));`,
  'old.js': "export default { name: 'old', apiVersion: 0 };",
  'old.onnx': 'the old file',
});

beforeAll(() => saveNpy(tensor([[1, 2]], { dtype: 'float64' }), at('doubles.npy')));

async function expectFailure(args: string, code: number, message: RegExp) {
  const result = await cli(args);
  expect(result).toEqual({ code, stdout: '', stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toMatch(/\n {4}at |dist\/|node_modules/);
}

describe.concurrent('a failure names its cause, shows no stack and exits with 1', () => {
  test.for([
    ['dump absent.pb', /absent.pb: no such file/],
    ['dump cut.pb', /^error: cut.pb: /],
    ['dump doubles.npy', /^error: doubles.npy: /],
    ['dump cycle.pbtxt', /cycle/],
    ['dump dangling.pbtxt', /nowhere/],
    ['dump short.pbtxt', /bytes/],
    ['dump decoder.pbtxt --limit fileBytes=10', /above the limit of 10/],
    ['dump s3://bucket/model.pb', /no filesystem handles s3:\/\//],
    ['dump memory://net.ts', /only from a local path/],
    ['dump throws.ts', /^once\nerror: throws.ts threw RangeError: no data\n {2}at throws.ts:2:7\n$/],
    ['run late.js -i x=1', /late.js threw TypeError: x.nothing is not a function\n {2}at late.js:1/],
    ['dump syntax.ts', /syntax.ts:1:10: Unexpected token/],
    ['run empty.js -i x=1', /returns no tensors/],
    ['run net.ts -i x=1 -i y=1', /one parameter, so it was given \{ x, y \}/],
    ['dump imports.js', /Cannot find module 'not-installed'/],
    ['dump waits.mjs', /will never happen/],
    ['dump net.ts --fn count', /not a function or a graph\n.*among .*pair/],
    ['dump net.ts -i x=float32[1,3]', /inner sizes 3 and 2 differ\n {2}at net.ts:5:21 \| return relu/],
    ['dump net.ts -i x=flaot32[1,2]', /did you mean "float32"/],
    ['run net.ts --fn concrete', /no value is given for input \(float32\[1,2\]\)/],
    ['run net.ts --fn concrete -i inptu=[[1,2]]', /did you mean "input"/],
    ['run net.ts --fn concrete -i input=[1,2]', /is float32\[2\], but must be float32\[1,2\]/],
    ['run net.ts --fn concrete -i input=doubles.npy', /holds float64.*astype\('float32'\)/s],
    ['run net.ts --fn concrete -i input=[[1,2]] --device gup', /did you mean "gpu"/],
    ['run net.ts --fn declared -i a=[1.5] -i b=1', /--input a: .*1.5/],
    ['run arithmetic.js --fn pick -i x=[1,2] -i i=5', /Gather.*arithmetic.js:2/s],
    ['run arithmetic.js --fn divide -i x=1 -i y=0', /division by zero.*arithmetic.js:3/is],
    ['run decoder.pbtxt -i pixels=1 --output twise', /did you mean "twice"/],
    ['ops Cumsun', /did you mean "Cumsum"/],
    ['ops --plugin old.js', /plugin "old": apiVersion is 0/],
    ['ops --plugin not-installed', /no plugin at not-installed/],
  ] as const)('%s', ([args, message]) => expectFailure(args, 1, message));

  test('a failed export leaves the old file whole', async () => {
    await expectFailure('export decoder.pbtxt -o old.onnx', 1, /not supported: DecodeSomething/);
    expect(readFileSync(at('old.onnx'), 'utf8')).toBe('the old file');
  });
});

describe.concurrent('wrong usage exits with 2', () => {
  test.for([
    ['', /Usage: tracegraph/],
    ['dupm', /Did you mean dump/],
    ['dump net.ts --pases', /Did you mean --passes/],
    ['export net.ts', /required option '-o, --out/],
    ['export net.ts --fn graph -o -', /needs a --format/],
    ['dump net.ts', /takes 1 parameter, but --input describes 0/],
    ['dump net.ts -i x=float32', /float32 is not a type/],
    ['dump net.ts -i x -i x', /given twice/],
    ['dump net.ts --fn graph --format onnx', /not a text format/],
    ['dump decoder.pbtxt --fn f', /--fn is for .ts and .js modules/],
    ['run net.ts -i doubles.npy', /needs a value/],
    ['run net.ts -i x=[1,', /not valid JSON/],
  ] as const)('%s', ([args, message]) => expectFailure(args, 2, message));
});
