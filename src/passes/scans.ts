import type { Builder } from '../graph/builder.js';
import type { Graph, Node, Value } from '../graph/graph.js';
import type { Operand } from '../graph/operand.js';
import { rebuild, replay, upTo, withoutDeadNodes } from '../graph/replay.js';
import { axesBetween, isStatic } from '../graph/shape.js';
import type { Extent } from '../graph/sizes.js';
import { blankLength, ListPush, ListWrite, lengthOf, readyFor } from '../ops/control/lists.js';
import { loop } from '../ops/control/loop.js';
import { Identity } from '../ops/core.js';
import { producedBy } from './rewrite.js';

/** A loop that only carries values. Both graphs take `carried`, then `captured`. */
export interface PlainLoop {
  readonly test: Graph;
  readonly body: Graph;
  readonly carried: readonly Operand[];
  readonly captured: readonly Operand[];
}

/**
 * Issues a loop in the form that it would have had from `scan`, as far as it fits, and returns the last carried values.
 *
 *     i < n in the test, where i counts up by 1      a limit
 *     xs[i], in a loop that then needs no test       a scanned input
 *     a list that is written and never read          a stacked output
 *
 * An iteration then costs a row, not a list, and so does its gradient.
 */
export function issueAsScan(b: Builder, given: PlainLoop): readonly Operand[] {
  const plain = { ...given, test: withoutIdentities(b, given.test), body: withoutIdentities(b, given.body) };
  const { test, body, carried, captured } = plain;
  const positions = axesBetween(0, carried.length);
  const starts = positions.map((position) => counterStart(plain, position));
  const startOf = (graph: Graph, value: Value): number | undefined => starts[graph.parameters.indexOf(value)];

  const { limit, conditions } = splitTest(b, plain, (value) => startOf(test, value));
  const count = limit !== undefined && conditions.length === 0 ? limit : undefined;
  const remainingTest = upTo(test, conditions);
  const reads = count === undefined ? [] : body.nodes.filter((node) => isRowRead(plain, node, starts));

  const [inTest, inBody] = [countUses(remainingTest), countUses(body)];
  const writes = positions.map((position) => {
    const [list, { value }] = [body.parameters[position], body.results[position]];
    const isPrivate = !inTest.has(test.parameters[position]) && inBody.get(list) === 1 && inBody.get(value) === 1;
    return isPrivate ? stackableWrite(plain, position, (index) => startOf(body, index)) : undefined;
  });
  const kept = positions.filter((position) => !writes[position]);
  const stacked = writes.filter((write) => write !== undefined);
  const remainingBody = upTo(body, [
    ...kept.map((position) => body.results[position].value),
    ...stacked.map(({ item }) => item),
  ]);
  const argumentsFor = (state: readonly Operand[]): Operand[] => [
    ...carried.map((initial, position) => state[kept.indexOf(position)] ?? initial),
    ...captured,
  ];

  const outputs = loop(b, {
    limit,
    carried: kept.map((position) => carried[position]),
    types: kept.map((position) => body.parameters[position]),
    scanned: reads.map(({ inputs: [xs] }) =>
      firstRows(b, captured[body.parameters.indexOf(xs) - carried.length], count as Extent),
    ),
    test:
      conditions.length === 0
        ? undefined
        : (inner, state) => replay(inner, remainingTest, argumentsFor(state)).reduce((x, y) => inner.and(x, y)),
    body: (inner, state, rows) =>
      replay(inner, remainingBody, argumentsFor(state), (_, node, inputs) =>
        reads.includes(node) ? [rows[reads.indexOf(node)]] : inner.copy(node, inputs),
      ),
  });
  return writes.map((write, position) =>
    write
      ? writeRows(b, carried[position], write, outputs[kept.length + stacked.indexOf(write)], count)
      : outputs[kept.indexOf(position)],
  );
}

function withoutIdentities({ ops }: Builder, graph: Graph): Graph {
  return withoutDeadNodes(
    rebuild(graph, ops, (b, node, inputs) => (node.op === Identity.name ? inputs : b.copy(node, inputs))),
  );
}

function countUses({ nodes, results }: Graph): Map<Value, number> {
  const uses = new Map<Value, number>();
  for (const value of [...nodes.flatMap(({ inputs }) => inputs), ...results.map((result) => result.value)]) {
    uses.set(value, (uses.get(value) ?? 0) + 1);
  }
  return uses;
}

const scalarInt = (x: Operand): number | undefined =>
  x.dtype === 'int32' && x.shape?.length === 0 ? x.knownInts?.[0] : undefined;

/** Where a carried value starts, if it counts up by 1 from a constant that is not negative. */
function counterStart({ body, carried }: PlainLoop, position: number): number | undefined {
  const { node } = body.results[position].value;
  const start = scalarInt(carried[position]) ?? -1;
  if (start < 0 || (node?.op !== 'AddV2' && node?.op !== 'Add')) return undefined;
  const isStep = node.inputs.includes(body.parameters[position]) && node.inputs.some((x) => scalarInt(x) === 1);
  return isStep ? start : undefined;
}

/** The limit that a test's bounds on counters amount to, and its other conditions. */
function splitTest(
  b: Builder,
  { test, carried, captured }: PlainLoop,
  startOf: (value: Value) => number | undefined,
): { limit: Extent | undefined; conditions: Value[] } {
  const limits = new Set<Extent>();
  const conditions: Value[] = [];
  const terms = new Set([test.results[0].value]);
  for (const term of terms) {
    const { op, inputs = [] } = term.node ?? {};
    if (op === 'LogicalAnd' && term.shape?.length === 0) {
      for (const input of inputs) terms.add(input);
      continue;
    }
    const start = op === 'Less' && term.shape?.length === 0 ? startOf(inputs[0]) : undefined;
    const bound = start === undefined ? undefined : upTo(test, [inputs[1]]);
    const uses = bound && countUses(bound);
    if (start === undefined || !bound || carried.some((_, i) => uses?.has(test.parameters[i]))) {
      conditions.push(term);
      continue;
    }
    // The test runs at least once, so nothing that could fail is being moved out of its way.
    const [value] = replay(b, bound, [...carried, ...captured]);
    const end = scalarInt(value) ?? value;
    limits.add(start === 0 ? end : b.sizes.sub(b.sizes.max(end, start), start));
  }
  return { limit: limits.size === 0 ? undefined : [...limits].reduce((x, y) => b.sizes.min(x, y)), conditions };
}

/** Whether a node of the body is `xs[i]`, where `xs` is captured and `i` is the number of the iteration. */
function isRowRead({ body, carried }: PlainLoop, node: Node, starts: readonly (number | undefined)[]): boolean {
  if (node.op !== 'GatherV2' || node.attrs.batch_dims !== 0 || scalarInt(node.inputs[2]) !== 0) return false;
  const [xs, index] = node.inputs.map((input) => body.parameters.indexOf(input));
  return xs >= carried.length && starts[index] === 0;
}

function firstRows(b: Builder, xs: Operand, count: Extent): Operand {
  return xs.shape?.[0] === count ? xs : b.gather(xs, b.range(0, b.sizes.max(count, 0)));
}

/** What each iteration puts in a list: at its end, at the next place from `start` on, or always at `index`. */
interface Write {
  readonly item: Value;
  readonly grows: boolean;
  readonly start?: number;
  readonly index?: number;
}

function stackableWrite(
  { body, carried }: PlainLoop,
  position: number,
  startOf: (value: Value) => number | undefined,
): Write | undefined {
  const { value } = body.results[position];
  const node = producedBy(value, ListWrite) ?? producedBy(value, ListPush);
  if (node?.inputs[0] !== body.parameters[position]) return undefined;
  const item = node.inputs[node.inputs.length - 1];
  // After no iterations, the rows do not tell their sizes, and so could not be matched with those already in the list.
  if (blankLength(carried[position]) === undefined && !isStatic(item.shape)) return undefined;
  if (node.op === ListPush.name) return { item, grows: true };
  const [start, index] = [startOf(node.inputs[1]), scalarInt(node.inputs[1])];
  if (start === undefined && index === undefined) return undefined;
  return { item, grows: node.attrs.grows === true, start, index };
}

/** The list after all the iterations, of which there were `count` if that was known before the loop. */
function writeRows(b: Builder, list: Operand, write: Write, rows: Operand, count: Extent | undefined): Operand {
  const { item, grows, index } = write;
  const written = lengthOf(b, rows);
  const into = (indices: Operand, items: Operand): Operand =>
    b.op(ListWrite, [readyFor(b, list, item.shape), indices, items], { grows });
  if (index !== undefined) {
    const last = b.range(b.sizes.max(b.sizes.sub(written, 1), 0), written);
    return into(b.add(b.zerosLike(last), index), b.gather(rows, last));
  }
  const start = write.start ?? lengthOf(b, list);
  const length = blankLength(list);
  if (start === 0 && length !== undefined && (length === count || (length === 0 && grows))) return rows;
  return into(b.range(start, b.sizes.add(start, written)), rows);
}
