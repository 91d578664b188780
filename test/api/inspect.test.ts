import { cond, describeNode, greater, matmul, spec, sum, type Tensor, trace } from 'tracegraph';
import { expect, test } from 'vitest';

const f = (x: Tensor) =>
  cond(
    greater(sum(matmul(x, x, { transposeB: true })), 0),
    () => x.exp(),
    () => x.neg(),
  );
const { graph } = trace(f).concrete(spec('float32', [2, 3]));
const described = (op: string) => graph.nodes.filter((node) => node.op === op).map(describeNode)[0];

test('describeNode gives the attributes that were chosen, and subgraphs by attribute', () => {
  expect(described('MatMul')).toEqual({ attrs: { transpose_b: 'true' }, subgraphs: {} });
  const branches = Object.entries(described('If').subgraphs).map(([name, { nodes }]) => [name, nodes[0].op]);
  expect(Object.fromEntries(branches)).toEqual({ then_branch: 'Exp', else_branch: 'Neg' });
});

test('describeNode refuses what is not a node', () => {
  expect(() => describeNode(graph as never)).toThrow("takes one of a graph's nodes");
});
