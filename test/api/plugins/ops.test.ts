import * as tg from 'tracegraph';
import { attr, defineOp, execute, files, grad, load, mul, serialize, spec, sum, tensor, trace } from 'tracegraph';
import { describe, expect, test } from 'vitest';
import { countOps, expectClose, expectError } from '../../support.js';
import { install } from './support.js';

const Cube = defineOp({
  name: 'Cube',
  inputs: { x: 'T' },
  outputs: { y: 'T' },
  attrs: { scale: attr.float(1) },
  expand: ([x], { scale }) => mul(mul(x, x), mul(x, scale)),
});

const cube = (x, attrs = {}) => execute('Cube', [x], attrs)[0];
const total = (x) => sum(cube(x));
const x = tensor([1, 2]);
const graphOfCube = () => trace(cube).concrete(spec('float32', ['n'])).graph;

describe('an op by expansion', () => {
  test.for([
    ['eagerly', () => cube(x, { scale: 2 }), [2, 16]],
    ['traced', () => trace(cube)(x), [1, 8]],
    ['under grad', () => grad(total)(x), [3, 12]],
    ['twice under grad', () => trace(grad((x) => sum(grad(total)(x))))(x), [6, 12]],
    ['under jvp', () => tg.jvp(cube, x, tensor([1, 1]))[1], [3, 12]],
    ['under vmap', () => tg.vmap(grad(cube))(x), [3, 12]],
    ['in a loop', () => trace((x) => tg.scan((y) => [cube(y), null], x, null, { length: 2 })[0])(x), [1, 512]],
  ] as const)('runs %s', ([, run, expected]) => {
    install({ ops: [Cube] });
    expectClose(run(), expected);
  });

  test('is one node, with the shape of its expansion', () => {
    install({ ops: [Cube] });
    expect(String(graphOfCube())).toContain('float32[n] = Cube(input)');
  });

  test.for([false, true])('keeps its name in a GraphDef only if TensorFlow has it: %s', (inTensorFlow) => {
    install({ ops: [{ ...Cube, inTensorFlow }] });
    expect(serialize(graphOfCube(), 'graphdef-text').includes('op: "Cube"')).toBe(inTensorFlow);
    expect(String(Buffer.from(serialize(graphOfCube(), 'onnx')))).toContain('Mul');
  });

  test('supplies an op that a model lacks', async () => {
    const remove = install({ ops: [{ ...Cube, inTensorFlow: true }] });
    await files.write('memory://cube.pb', serialize(graphOfCube(), 'graphdef'));
    remove();
    expectError(await load('memory://cube.pb').then((model) => () => model({ input: x })), 'UNIMPLEMENTED', /Cube/);
    install({ ops: [Cube] });
    expectClose((await load('memory://cube.pb'))({ input: x }).output, [1, 8]);
  });

  test('may have its own gradient', () => {
    install({ ops: [{ ...Cube, vjp: ({ outputs: [y] }, [dy]) => [mul(dy, y)] }] });
    for (const gradient of [grad(total), trace(grad(total)), tg.vmap(grad(cube))]) expectClose(gradient(x), [1, 8]);
  });

  test('is gone from what was compiled once its plugin is removed', () => {
    const remove = install({ ops: [Cube] });
    const [traced, model] = [trace(cube), tg.compile(graphOfCube())];
    const calls = [() => cube(x), () => traced(x), () => model({ input: x }).output];
    for (const call of calls) expectClose(call(), [1, 8]);
    remove();
    for (const call of calls) expectError(call, 'NOT_FOUND', /Cube/);
    install({ ops: [{ ...Cube, expand: ([x]) => x.neg() }] });
    for (const call of calls) expectClose(call(), [-1, -2]);
    expect(countOps(model.graph, 'Cube')).toBe(1);
  });
});

test.for([
  [{ expand: () => 3 }, 'INVALID_ARGUMENT', /Cube\(float32\[2\]\): plugin "mine": expand returned .*, not a tensor/],
  [{ expand: ([x]) => [x, x] }, 'INVALID_ARGUMENT', /plugin "mine": expand returned \(float32, float32\)/],
  [{ expand: ([x]) => x.missing() }, 'UNKNOWN', /plugin "mine": TypeError/],
  [{ expand: ([x]) => cube(x) }, 'RESOURCE_EXHAUSTED', /^.{0,200}plugin "mine".{0,200}\n/],
  [{ vjp: (_, [dy]) => [sum(dy)] }, 'INVALID_ARGUMENT', /plugin "mine": vjp returned float32\[\] for input 0/],
  [{ vjp: (_, [dy]) => dy }, 'INVALID_ARGUMENT', /plugin "mine": vjp must return an array of 1/],
] as const)("a rule's mistake names the plugin: %#", ([rules, code, message]) => {
  install({ ops: [{ ...Cube, ...rules }] });
  expectError(() => grad(total)(x), code, message);
});
