import { invalid } from '../../graph/errors.js';
import type { Graph } from '../../graph/graph.js';
import { checkCount, checkOptions } from '../../graph/options.js';
import { axesBetween, formatType, type TensorType } from '../../graph/shape.js';
import type { Operation } from '../ir.js';
import { entriesOf, namedEntries } from '../sizes.js';
import { list, quoted } from '../syntax.js';

/** For each axis of a tensor, the axes of the mesh that split it. Those that are `null` or left out stay whole. */
export type Split = readonly (string | readonly string[] | null)[];

/** How tensors lie on a mesh of devices. One that is not named is replicated: every device has all of it. */
export interface Sharding {
  /** The number of devices along each named axis, as in `{ data: 2 }`. */
  readonly mesh: Readonly<Record<string, number>>;
  readonly inputs?: Readonly<Record<string, Split>>;
  readonly outputs?: Readonly<Record<string, Split>>;
}

/** Shardy's annotations for one function. */
export class Mesh {
  readonly #axes: ReadonlyMap<string, number>;
  readonly #splits: Readonly<Record<'input' | 'output', ReadonlyMap<string, Split>>>;

  constructor(graph: Graph, sharding: Sharding) {
    const { mesh, inputs, outputs } = checkOptions('sharding', sharding, ['mesh', 'inputs', 'outputs']);
    this.#axes = new Map(entriesOf('sharding.mesh', mesh));
    if (this.#axes.size === 0) throw invalid('a mesh needs an axis', { hint: 'write it as { data: 2 }' });
    for (const [name, size] of this.#axes) checkCount(`the mesh axis ${name}`, size ?? Number.NaN, 1, 2 ** 20);
    this.#splits = {
      input: namedEntries('sharding.inputs', inputs, 'input', Object.keys(graph.inputs)),
      output: namedEntries('sharding.outputs', outputs, 'output', Object.keys(graph.outputs)),
    };
  }

  get declaration(): Operation {
    const axes = `<${list([...this.#axes].map(([name, size]) => `${quoted(name)}=${size}`))}>`;
    return {
      name: 'sdy.mesh',
      operands: [],
      results: [],
      properties: { mesh: `#sdy.mesh${axes}`, sym_name: '"mesh"' },
      form: () => [` @mesh = ${axes}`],
      location: { node: 'mesh' },
    };
  }

  /** The value of `sdy.sharding` for an input or an output. */
  annotation(role: 'input' | 'output', name: string, type: TensorType): string {
    const shape = type.shape as readonly number[];
    const subject = `the ${role} ${JSON.stringify(name)} (${formatType(type)})`;
    const split = this.#splits[role].get(name) ?? [];
    if (!Array.isArray(split) || split.length > shape.length) {
      throw invalid(`the split of ${subject} must be a list with at most ${shape.length} entries, one for each axis`);
    }
    const groups: string[][] = shape.map((_, axis) => [split[axis] ?? []].flat());
    groups.flat().forEach((used, i, all) => {
      if (all.indexOf(used) < i) throw invalid(`${subject} is split over the mesh axis ${JSON.stringify(used)} twice`);
      if (this.#axes.has(used)) return;
      throw invalid(`${subject} is split over ${JSON.stringify(used)}, which is not an axis of the mesh`, {
        hint: `its axes are ${[...this.#axes.keys()].join(', ')}`,
      });
    });
    groups.forEach((group, axis) => {
      const count = group.reduce((product, used) => product * (this.#axes.get(used) as number), 1);
      checkDivides(count, shape[axis], `axis ${axis} of ${subject}`);
    });
    return `#sdy.sharding<@mesh, ${list(groups.map((group) => `{${group.map(quoted).join(', ')}}`))}>`;
  }
}

const MOST_SUGGESTED_DEVICES = 1024;

function checkDivides(count: number, size: number, subject: string): void {
  if (size % count === 0) return;
  const counts = axesBetween(1, Math.min(size, MOST_SUGGESTED_DEVICES) + 1).filter((each) => size % each === 0);
  const above = Math.ceil(size / count) * count;
  const sizes = [above - count, above].filter(Boolean);
  throw invalid(`${count} devices do not divide ${subject}`, {
    hint: `split it over one of ${counts.join(', ')} devices, or make its size ${sizes.join(' or ')}`,
  });
}
