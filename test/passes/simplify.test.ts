import {
  broadcastTo,
  compile,
  concat,
  execute,
  grad,
  logicalNot,
  matmul,
  ones,
  optimize,
  pad,
  spec,
  stack,
  stopGradient,
  tensor,
  trace,
  unstack,
  where,
} from 'tracegraph';
import { expect, test } from 'vitest';
import { ints, sample } from '../support.js';
import { expectOptimised } from './support.js';

const edges = tensor([
  [0, -0, Number.NaN],
  [Infinity, -Infinity, 1.5],
]);

test.each([
  ['x * 1', (x) => x.mul(1), ''],
  ['x - 0', (x) => x.sub(0), ''],
  ['x + -0', (x) => x.add(-0), ''],
  ['x + 0, which turns -0 into 0', (x) => x.add(0), 'AddV2'],
  ['x * 0', (x) => x.mul(0), 'Mul'],
  ['x - x', (x) => x.sub(x), 'Sub'],
  ['ones that broadcast', (x) => x.mul(ones([2, 2, 3])), 'Mul'],
  ['-(-x)', (x) => x.neg().neg(), ''],
  ['x + -y', (x) => x.abs().add(x.neg()), 'Abs Sub'],
  ['-x * 3', (x) => x.neg().mul(3), 'Mul'],
  ['x / 4', (x) => x.div(4), 'Mul'],
  ['x / 3', (x) => x.div(3), 'RealDiv'],
  ['x ^ 2', (x) => x.pow(2), 'Square'],
  ['a wider cast and back', (x) => x.cast('float64').cast('float32'), ''],
  ['a narrower cast and back', (x) => x.cast('float16').cast('float32'), 'Cast Cast'],
  ['a negated condition', (x) => where(logicalNot(x.less(0)), x, 7), 'Less SelectV2'],
  ['a constant condition', (x) => where(tensor(false), 7, x), ''],
  ['x y + y x', (x) => x.mul(x.abs()).add(x.abs().mul(x)), 'Abs Mul AddV2'],
  ['constants', (x) => x.mul(tensor(2).add(1).sqrt()), 'Mul'],
  ['reshapes', (x) => x.reshape([6]).expandDims(0).reshape([3, 2]), 'Reshape'],
  ['reshapes that cancel', (x) => x.expandDims(0).squeeze(), ''],
  ['a whole slice', (x) => x.slice([0, 0], [2, -1]), ''],
  ['unstacking a stack', (x) => unstack(stack([x, x.abs()]))[1], 'Abs'],
  [
    'a broadcast for a product',
    (x) =>
      broadcastTo(x.slice([0, 0], [1, 3]), [2, 3])
        .neg()
        .mul(x),
    'Slice Neg Mul',
  ],
  [
    'transposes that cancel',
    (x) =>
      x
        .transpose()
        .abs()
        .add(tensor([1, 2]))
        .transpose(),
    'Abs AddV2',
  ],
  [
    'a layout around a join',
    (x) =>
      pad(concat([x.transpose(), x.neg().transpose()]), [
        [1, 0],
        [0, 2],
      ]).transpose(),
    'Neg ConcatV2 Pad',
  ],
  ['a transposed factor', (x) => matmul(x.transpose(), x), 'MatMul'],
  ['a transpose of unit axes', (x) => x.reshape([1, 6]).transpose(), 'Reshape'],
])('%s', (_, f, ops) => {
  expectOptimised(f, [edges], ops);
});

test.each([
  ['x + 0', (x) => x.add(0), ''],
  ['through float64', (x) => x.cast('float64').cast('int32'), ''],
  ['through float32', (x) => x.cast('float32').cast('int32'), 'Cast Cast'],
  ['through uint32', (x) => x.cast('uint32').cast('int32'), 'Cast Cast'],
])('integers: %s', (_, f, ops) => {
  expectOptimised(f, [ints([2 ** 24 + 1, -1])], ops);
});

test.each([
  ['only the batch is measured', (x) => x.reshape([x.shape[0], 2, 3]), 'Reshape'],
  ['the count differs', (x) => x.reshape([x.shape[0], -1, 3]).abs(), 'Shape Unpack Pack Reshape Abs'],
])('unknown sizes: %s', (_, f, ops) => {
  expectOptimised(f, [sample([4, 6])], ops, { signature: [spec('float32', [null, 6])] });
});

test('an optimised graph keeps its gradient', () => {
  const model = compile(optimize(trace((x) => x.mul(stopGradient(x))).concrete(tensor(3)).graph));
  expect(grad((input) => model({ input }).output)(tensor(3)).item()).toBe(3);
});

test('passes can be picked by name, and report what they made', () => {
  const { graph } = trace((x) => execute('Identity', [x.mul(1)])[0]).concrete(tensor(3));
  const reports = [];
  optimize(graph, { passes: ['simplify-arithmetic'], onPass: (report) => reports.push(report) });
  expect(reports.map(({ pass, graph: { nodes } }) => [pass, nodes.length])).toEqual([['simplify-arithmetic', 1]]);
});
