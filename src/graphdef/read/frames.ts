import { create } from '@bufbuild/protobuf';
import type { Names } from '../../graph/names.js';
import { type NodeDef, NodeDefSchema } from '../generated/graph_pb.js';
import { type Body, controlInputs, malformed, parseReference } from './body.js';

// TensorFlow 1 spells each value that a loop carries as a cycle, in a "frame" that all of them share:
//
//     Enter -> Merge -> Switch -> Exit          the test reads the Merges, and ends in the LoopCond of the Switches
//                ^         |
//         NextIteration <- the body

/** The tensors that a loop is made of. */
export interface Frame {
  readonly kind: 'frame';
  /** What holds of the nodes inside it. */
  readonly condition: string;
  readonly verdict: string;
  readonly carried: readonly { readonly initial: string; readonly current: string; readonly next: string }[];
}

/** An op's name, whether or not its tensors are references to variables. */
export const plainOp = ({ op }: NodeDef): string => op.replace(/^Ref(?=Enter|Exit|Merge|Switch|NextIteration)/, '');

/** The condition that an `Enter` puts on what follows it. */
export function frameEntered(enter: NodeDef): string {
  const name = enter.attr.frame_name?.value;
  if (name?.case === 's') return `in ${Buffer.from(name.value)}`;
  throw malformed('Enter: attribute frame_name is missing', enter);
}

/** A node that stands for a loop or a choice, and so reads all that is inside it. */
export function regionNode(names: Names, near: NodeDef, input: string[]): NodeDef {
  const scope = near.name.replace(/\/?[^/]*$/, '').replace(/[:^]/g, '_');
  return create(NodeDefSchema, { name: names.claim(scope || 'region'), op: 'Region', input });
}

/** The nodes without their cycles. Each frame gets a node of its own, from which its `Exit`s take their values. */
export function contractFrames(
  body: Body,
  nodes: readonly NodeDef[],
  names: Names,
): { nodes: NodeDef[]; frames: Map<NodeDef, Frame> } {
  const producer = (input: string | undefined, op: string): NodeDef | undefined => {
    const node = input === undefined ? undefined : body.nodes.get(parseReference(body.origin(input)).node);
    return node && plainOp(node) === op && node.input.length > 0 ? node : undefined;
  };
  const changed = new Map<NodeDef, NodeDef>();
  const carriedIn = new Map<string, Frame['carried'][number][]>();
  const places = new Map<NodeDef | undefined, { condition: string; position: number }>();
  for (const merge of nodes.filter((node) => plainOp(node) === 'Merge')) {
    const [enter, next] = ['Enter', 'NextIteration'].map((op) => merge.input.find((input) => producer(input, op)));
    const entry = producer(enter, 'Enter');
    if (!entry || !next) continue;
    const condition = frameEntered(entry);
    const carried = carriedIn.get(condition) ?? [];
    places.set(merge, { condition, position: carried.length });
    carried.push({ initial: entry.input[0], current: merge.name, next });
    carriedIn.set(condition, carried);
    changed.set(merge, { ...merge, op: 'Merged', input: [entry.name] });
  }

  const regions = new Map<string, NodeDef>();
  const frames = new Map<NodeDef, Frame>();
  for (const node of nodes) {
    const op = plainOp(node);
    if (op === 'Switch' && producer(node.input[1], 'LoopCond')) changed.set(node, { ...node, input: [node.input[0]] });
    if (op !== 'Exit') continue;
    const [value, verdict] = producer(node.input[0], 'Switch')?.input ?? [];
    const place = places.get(producer(value, 'Merge'));
    if (!place || !producer(verdict, 'LoopCond')) throw malformed('Exit: it does not end a loop', node);
    const { condition, position } = place;
    let region = regions.get(condition);
    if (!region) {
      const carried = carriedIn.get(condition) ?? [];
      region = regionNode(names, node, [verdict, ...carried.flatMap(({ current, next }) => [current, next])]);
      regions.set(condition, region);
      frames.set(region, { kind: 'frame', condition, verdict, carried });
    }
    // An Exit's control inputs are inside the frame, so it is the loop that waits for them.
    region.input.push(...controlInputs(node));
    changed.set(node, { ...node, input: [`${region.name}:${position}`] });
  }
  return { nodes: [...nodes.map((node) => changed.get(node) ?? node), ...frames.keys()], frames };
}
