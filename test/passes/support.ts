import { optimize, trace, treeLeaves, verify } from 'tracegraph';
import { expect } from 'vitest';
import { expectClose } from '../support.js';

/** The ops of a graph, without its constants. Those of a subgraph follow their node in brackets. */
export function outline(graph) {
  const blocksOf = ({ attrs }) => [attrs.body, attrs.then_branch, attrs.else_branch].filter(Boolean);
  const describe = (node) =>
    node.op +
    blocksOf(node)
      .map((block) => `[${outline(block)}]`)
      .join('');
  return graph.nodes
    .filter(({ op }) => op !== 'Const')
    .map(describe)
    .join(' ');
}

/** Checks what the optimiser leaves of `f`, and that its results stay. A tolerance of 0 tells -0 from 0. */
export function expectOptimised(f, args, ops, { tolerance = 0, signature } = {}) {
  const { graph } = trace(f).concrete(...(signature ?? args));
  const optimised = optimize(graph);
  verify(optimised);
  expect(outline(optimised)).toBe(ops);
  expect([optimised.inputs, Object.keys(optimised.outputs)]).toEqual([graph.inputs, Object.keys(graph.outputs)]);
  expect(optimize(optimised)).toBe(optimised);
  const [before, after] = [false, true].map((on) => treeLeaves(trace(f, { signature, optimize: on })(...args)));
  for (const [i, result] of after.entries()) {
    if (tolerance > 0) expectClose(result, before[i], tolerance);
    else expect([result.shape, result.toArray()]).toEqual([before[i].shape, before[i].toArray()]);
  }
}
