import { invalid } from '../../graph/errors.js';
import { GraphBuilder } from '../../graph/graph-builder.js';
import type { Operand } from '../../graph/operand.js';
import { withoutDeadNodes } from '../../graph/replay.js';
import { readDType } from '../types.js';
import { parseReference } from './body.js';
import type { Guard, Site } from './converter.js';
import { converters } from './converters.js';
import type { Callee } from './library.js';
import { type Dialect, Reader } from './reader.js';

export const dialect: Dialect = (source, node) => {
  if (node.op === 'PartitionedCall' || node.op === 'StatefulPartitionedCall') {
    return { convert: (site, args) => call(site, source.callees(node, 'f')[0], args) };
  }
  if (Object.hasOwn(converters, node.op)) return converters[node.op];
  if (!source.library.has(node.op)) return undefined;
  const callee = { name: node.op, attr: node.attr };
  const ports = source.library.instantiate(callee).results.map(({ port }) => port);
  return { ports, convert: (site, args) => call(site, callee, args) };
};

/** `x`, once every guard holds. */
export function guarded(b: GraphBuilder, x: Operand, guards: readonly Guard[]): Operand {
  return guards.reduce((checked, { ok, message }) => b.op('Check', [checked, ok], { message }), x);
}

function call({ b: outer, source, guard }: Site, callee: Callee, args: readonly Operand[]): readonly Operand[] {
  const { name, body, parameters, results, controls } = source.library.instantiate(callee);
  if (args.length !== parameters.length) {
    throw invalid(`function ${JSON.stringify(name)} takes ${parameters.length} arguments, but got ${args.length}`);
  }
  const b = new GraphBuilder(name, source.ops);
  const given = new Map(parameters.map((parameter, i) => [parameter, b.parameter(parameter, args[i])]));
  const roots = [...results.map(({ tensor }) => tensor), ...controls];
  const exits = roots.map((root, i) => ({
    reference: parseReference(root),
    dtype: results[i] && readDType(results[i].type),
  }));
  const reader = new Reader(source, dialect, b, body, given);
  reader.read(body.dependencies(roots, given), exits);
  const named = results.map(({ port }, i): [string, Operand] => [port, reader.tensor(exits[i].reference)]);
  const guards = reader.guardsOf(exits.map(({ reference }) => reference));
  if (guards.length > 0) named.push(['Checked', guarded(b, b.scalar(true, 'bool'), guards)]);
  const f = withoutDeadNodes(b.finish(named));
  const outputs = outer.execute('PartitionedCall', args, { f, Tout: f.results.map(({ value }) => value.dtype) });
  if (guards.length > 0) guard({ ok: outputs[results.length], message: `a check in ${name} failed` });
  return outputs.slice(0, results.length);
}
