import * as tg from 'tracegraph';
import {
  add,
  attr,
  cond,
  defineKernel,
  defineOp,
  execute,
  grad,
  mul,
  scan,
  spec,
  sum,
  tensor,
  trace,
} from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { doubles, expectClose, expectError, expectRejection, ints } from '../../support.js';
import { install } from './support.js';

const Cube = defineOp({
  name: 'Cube',
  inputs: { x: 'T' },
  outputs: { y: 'T' },
  attrs: { scale: attr.float(1) },
  infer: ([x]) => [x.shape],
  vjp: ({ inputs: [x], attrs }, [dy]) => [mul(dy, mul(mul(x, x), 3 * attrs.scale))],
});
const mapped = (x, f) => tensor(x.dataSync().map(f), { shape: x.shape });
const kernel = defineKernel({
  op: Cube,
  create: ({ scale }) => ({ scale }),
  compute: ([x], { state }) => mapped(x, (value) => state.scale * value ** 3),
});
const giving = (value, more = {}) => ({ op: 'Cube', compute: ([x]) => mapped(x, () => value), ...more });
const withKernels = (...kernels) => install({ ops: [Cube], kernels });

const cube = (x, attrs = {}) => execute('Cube', [x], attrs)[0];
const x = tensor([1, 2]);
const yes = tensor(true, { dtype: 'bool' });
const twice = (x) => scan((y) => [cube(y), null], x, null, { length: 2 })[0];
const rows = (xs, options = {}) => scan((total, x) => [add(total, cube(x)), total], tensor(0), xs, options)[1];
const untilLarge = (x) => tg.whileLoop((y) => tg.less(sum(y), 100), cube, x);
const chosen = (i, x) => tg.switchCase(i, [() => x, () => cube(x)]);

describe('a kernel', () => {
  test.for([
    ['eagerly', () => cube(x, { scale: 2 }), [2, 16]],
    ['between native ops', () => trace((x) => add(cube(add(x, 1)), x))(x), [9, 29]],
    ['for unknown sizes', () => trace((x) => cube(x), { signature: [spec('float32', null)] })(x), [1, 8]],
    ['under grad', () => trace(grad((x) => sum(cube(x))))(x), [3, 12]],
    ['under jvp', () => tg.jvp(cube, x, tensor([1, 1]))[1], [3, 12]],
    ['under vmap', () => tg.vmap((x) => cube(x))(x), [1, 8]],
    ['in a counted loop', () => trace(twice)(x), [1, 512]],
    ["in a loop's gradient", () => trace(grad((x) => sum(twice(x))))(x), [9, 2304]],
    ['in a loop with a test', () => untilLarge(x), [1, 512]],
    ['in a scan', () => trace(rows)(tensor([1, 2, 3])), [0, 1, 9]],
    ['in a reversed scan', () => rows(tensor([1, 2, 3]), { reverse: true }), [35, 27, 0]],
    ['in a scan of no rows', () => rows(tensor([])), []],
    [
      'in a branch',
      () =>
        trace((p, x) =>
          cond(
            p,
            () => cube(x),
            () => x,
          ),
        )(yes, x),
      [1, 8],
    ],
    ['not in another branch', () => trace(chosen)(ints(0), x), [1, 2]],
    ['in the last case', () => trace(chosen)(ints(7), x), [1, 8]],
    [
      'in a custom gradient',
      () =>
        trace(
          tg.customGrad((x) => [cube(x), (dy) => [dy]]),
          { optimize: false },
        )(x),
      [1, 8],
    ],
    ['in an async call', () => trace((x) => add(untilLarge(x), 1)).async(x), [2, 513]],
  ] as const)('runs %s', async ([, run, expected]) => {
    withKernels(kernel);
    expectClose(await run(), expected);
  });

  test("runs in another op's expansion, and in place of its own", () => {
    const Outer = { ...Cube, name: 'Outer', expand: ([x]) => add(cube(x), 1) };
    install({ ops: [Cube, Outer], kernels: [kernel, giving(7, { op: 'Outer', dtypes: { T: ['float64'] } })] });
    const outer = trace((x) => execute('Outer', [x])[0]);
    expectClose(outer(x), [2, 9]);
    expectClose(outer(doubles([1])), [7]);
  });

  test('may give an output whose size depends on the data', () => {
    const Positive = { name: 'Positive', inputs: { x: 'T' }, outputs: { y: 'T' }, infer: () => [[null]] };
    const compute = ([x]) => tensor(x.dataSync().filter((value) => value > 0));
    install({ ops: [Positive], kernels: [{ op: Positive, compute }] });
    expectClose(trace((x) => mul(execute('Positive', [x])[0], 2))(tensor([1, -1, 2])), [2, 4]);
  });

  test('supplies an op that a loaded model lacks', async () => {
    const text = `node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
      node { name: "y" op: "Cube" input: "x" attr { key: "scale" value { f: 2 } } attr { key: "T" value { type: DT_FLOAT } } }
      node { name: "z" op: "Cube" input: "x" attr { key: "_kernel" value { s: "flat" } } }`;
    await tg.files.write('memory://cube.pbtxt', Buffer.from(text));
    withKernels(kernel, giving(5, { label: 'flat' }));
    const { y, z } = (await tg.load('memory://cube.pbtxt'))({ x });
    expect([y.toArray(), z.toArray()]).toEqual([
      [2, 16],
      [5, 5],
    ]);
  });

  test('may be async, in an async call', async () => {
    withKernels({ op: Cube, compute: async ([x]) => mul(x, 2) });
    expectClose(await trace(twice).async(x), [4, 8]);
    expectError(() => cube(x), 'FAILED_PRECONDITION', /returned a promise.*fn\.async/s);
  });

  test('is not called again once its call is aborted', async () => {
    const controller = new AbortController();
    let calls = 0;
    withKernels({ op: Cube, compute: ([x]) => (++calls && controller.abort()) || x });
    await expectRejection(trace(twice).with({ signal: controller.signal }).async(x), 'CANCELLED', /aborted/);
    await trace((x) => add(x, 1)).async(x);
    expect(calls).toBe(1);
  });

  test('has one state for each node, which is deleted once', () => {
    const events = [];
    const create = ({ scale }) => events.push(`create ${scale}`) && scale;
    const remove = withKernels(giving(0, { create, delete: (scale) => events.push(`delete ${scale}`) }));
    const [first, second] = [2, 3].map((scale) => trace((x) => cube(x, { scale })));
    for (const f of [first, second, first]) f(x);
    first[Symbol.dispose]();
    expect(events).toEqual(['create 2', 'create 3', 'delete 2']);
    remove();
    second[Symbol.dispose]();
    expect(events.slice(3)).toEqual(['delete 3']);
  });
});

describe('the choice of a kernel', () => {
  test.for([
    ['priority', [giving(1), giving(2, { priority: 1 }), giving(3, { priority: -1 })], {}, 2],
    ['dtype', [giving(1, { dtypes: { T: ['int32'] } }), giving(2, { dtypes: { T: ['float32'] } })], {}, 2],
    ['device', [giving(1, { device: 'gpu' }), giving(2, { device: 'cpu' })], {}, 2],
    ['label', [giving(1, { priority: 9 }), giving(2, { label: 'fast' })], { _kernel: 'fast' }, 2],
    ['the lack of a label', [giving(1), giving(2, { label: 'fast', priority: 9 })], {}, 1],
  ] as const)('goes by %s', ([, kernels, attrs, expected]) => {
    withKernels(...kernels);
    expectClose(cube(tensor(0), attrs), expected);
  });

  test('follows the plugins that are installed, in whatever order they are removed', () => {
    const removeOp = withKernels(kernel);
    const f = tg.compile(trace((x) => cube(x)).concrete(x).graph);
    const remove = install({ name: 'faster', kernels: [giving(5, { priority: 1 })] });
    expect([cube(x).toArray(), f({ input: x }).output.toArray()]).toEqual([
      [5, 5],
      [5, 5],
    ]);
    remove();
    expect([cube(x).toArray(), f({ input: x }).output.toArray()]).toEqual([
      [1, 8],
      [1, 8],
    ]);
    install({ name: 'faster', kernels: [giving(5, { priority: 1 })] });
    removeOp();
    expectError(() => f({ input: x }), 'NOT_FOUND', /plugin "mine", which has been removed/);
  });
});

describe('a fault', () => {
  const fail = () => {
    throw new RangeError('too big');
  };
  const refuse = () => {
    throw new tg.TracegraphError('OUT_OF_RANGE', 'no such row');
  };
  test.for([
    [[giving(1), giving(2)], 'INVALID_ARGUMENT', /Cube has two kernels of priority 0: plugin "mine"/],
    [[giving(1, { dtypes: { T: ['int32'] } })], 'NOT_FOUND', /no kernel for cpu, T = float32.*T = int32/s],
    [
      [giving(1, { create: fail })],
      'UNKNOWN',
      /Cube\(float32\[2\]\): plugin "mine": create failed: RangeError: too big/,
    ],
    [
      [giving(1, { compute: fail })],
      'UNKNOWN',
      /plugin "mine": compute failed: RangeError: too big\n.*kernels.test.ts/,
    ],
    [[giving(1, { compute: refuse })], 'OUT_OF_RANGE', /plugin "mine": compute failed: no such row/],
    [
      [giving(1, { compute: () => tensor([1]) })],
      'INVALID_ARGUMENT',
      /"mine".*float32\[1\] for output 0, which is float32\[2\]/,
    ],
    [
      [giving(1, { compute: () => ints([1, 2]) })],
      'INVALID_ARGUMENT',
      /returned \(int32\), but the outputs are \(float32\)/,
    ],
    [[giving(1, { compute: ([x]) => x.dataSync() })], 'INVALID_ARGUMENT', /returned a Float32Array, not a tensor/],
  ] as const)('in running is named: %#', async ([kernels, code, message]) => {
    withKernels(...kernels);
    expectError(() => cube(x), code, message);
    await expectRejection(trace(twice).async(x), code, message);
  });

  test.for([
    [{ op: 'Cubed' }, 'NOT_FOUND', /kernels\[0\].op is "Cubed".*did you mean "Cube"/s],
    [{ op: 'Relu' }, 'FAILED_PRECONDITION', /is Relu, which is built in/],
    [{ compute: undefined }, 'FAILED_PRECONDITION', /kernels\[0\].compute is missing/],
    [{ device: 'tpu' }, 'FAILED_PRECONDITION', /kernels\[0\].device is "tpu"/],
    [{ dtypes: { T: 'float32' } }, 'FAILED_PRECONDITION', /dtypes.T must be a list of dtypes/],
    [{ dtypes: { scale: ['float32'] } }, 'FAILED_PRECONDITION', /dtypes.scale is not a type attribute of Cube/],
    [{ destroy: fail }, 'FAILED_PRECONDITION', /kernels\[0\].destroy is not a known field/],
  ] as const)('in a kernel is refused: %#', ([fields, code, message]) => {
    expectError(() => withKernels(giving(1, fields)), code, message);
    expect(tg.opNames()).not.toContain('Cube');
  });

  test('in infer is named', () => {
    install({ ops: [{ ...Cube, infer: ([x]) => x.shape }] });
    expectError(() => cube(x), 'INVALID_ARGUMENT', /plugin "mine": infer must return an array of 1, with a shape/);
  });

  test.for(['onnx', 'graphdef', 'savedmodel', 'mlir-tf', 'stablehlo'] as const)(
    'in exporting to %s is named',
    (format) => {
      withKernels(kernel);
      const { graph } = trace(twice).concrete(x);
      expectError(
        () => tg.serialize(graph, format),
        'UNIMPLEMENTED',
        /cannot hold Cube, which plugin "mine" computes in JavaScript/,
      );
    },
  );
});

test('a GraphDef holds an op that TensorFlow has', () => {
  install({ ops: [{ ...Cube, inTensorFlow: true }], kernels: [kernel] });
  expect(tg.serialize(trace(twice).concrete(x).graph, 'graphdef-text')).toContain('op: "Cube"');
});
