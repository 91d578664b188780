import type { Builder } from '../../graph/builder.js';
import { invalid, TracegraphError } from '../../graph/errors.js';
import type { Graph } from '../../graph/graph.js';
import { GraphBuilder } from '../../graph/graph-builder.js';
import type { Operand } from '../../graph/operand.js';
import { replay } from '../../graph/replay.js';
import { compatibleShapes, formatType, isKnown, type Shape, type TensorType } from '../../graph/shape.js';

/** A branch or a loop's body, as a rule writes it. It may use the operands around it. */
export interface Block {
  readonly name: string;
  readonly types: readonly TensorType[];
  readonly issue: (b: GraphBuilder, args: readonly Operand[]) => readonly Operand[];
}

/**
 * Turns blocks into closed graphs. Each takes its own arguments, then everything that any of them captured.
 * That includes users' constants, so that a tape outside sees them go in, unless `keepConstants`.
 */
export function closeBlocks(
  b: Builder,
  blocks: readonly Block[],
  { keepConstants = false } = {},
): { graphs: Graph[]; captures: Operand[] } {
  const opened = blocks.map(({ name, types, issue }) => {
    const inner = new GraphBuilder(name, b.ops, { capturing: true, capturingConstants: !keepConstants });
    inner.location = b.location;
    const args = types.map((type) => inner.parameter('arg', type));
    return { inner, args, results: issue(inner, args).map((result) => inner.adopt(result)) };
  });
  const captures = [...new Set(opened.flatMap(({ inner }) => [...inner.captures.keys()]))];
  const graphs = opened.map(({ inner, args, results }) =>
    inner.finish(
      results.map((result, i) => [`result_${i}`, result]),
      [...args, ...captures.map((captured) => inner.adopt(captured))],
    ),
  );
  return { graphs, captures };
}

export function checkArguments({ name, parameters }: Graph, args: readonly TensorType[]): void {
  const fits = (arg: TensorType, i: number): boolean =>
    arg.dtype === parameters[i].dtype && compatibleShapes(arg.shape, parameters[i].shape);
  if (args.length === parameters.length && args.every(fits)) return;
  throw invalid(`function ${JSON.stringify(name)} takes (${parameters.map(formatType).join(', ')})`);
}

/** The shapes of a subgraph's results for these arguments, of which more may be known than when it was built. */
export function resultShapes(inference: Builder, graph: Graph, args: readonly Operand[]): readonly Shape[] {
  const declared = graph.results.map(({ value }) => value.shape);
  if (declared.every((shape) => shape?.every(isKnown))) return declared;
  try {
    return replay(inference, graph, args).map(({ shape }) => shape);
  } catch (error) {
    // A block that would fail on these arguments may never be entered.
    if (!(error instanceof TracegraphError)) throw error;
    return declared.map((shape) => shape?.map((dim) => (isKnown(dim) ? dim : null)) ?? null);
  }
}

export const resultDTypes = (graph: Graph): TensorType['dtype'][] => graph.results.map(({ value }) => value.dtype);
