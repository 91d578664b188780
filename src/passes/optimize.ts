import { TracegraphError } from '../graph/errors.js';
import type { Graph } from '../graph/graph.js';
import { didYouMean } from '../graph/suggest.js';
import { passSeconds, secondsSince } from '../monitoring/builtin.js';
import { commonSubexpressions } from './cse.js';
import { foldConstants } from './fold.js';
import { inlineCalls } from './inline.js';
import type { Pass, PassContext } from './pass.js';
import { prune } from './prune.js';

export const builtinPasses: readonly Pass[] = [prune, inlineCalls, foldConstants, commonSubexpressions];

/** What one pass did. */
export interface PassReport {
  readonly pass: string;
  readonly graph: Graph;
  readonly milliseconds: number;
}

/** The passes with these names, in the order of the names. */
export function selectPasses(available: readonly Pass[], names: readonly string[]): Pass[] {
  return names.map((name) => {
    const pass = available.find((each) => each.name === name);
    if (pass) return pass;
    const known = available.map((each) => each.name);
    throw new TracegraphError('NOT_FOUND', `there is no pass named ${JSON.stringify(name)}`, {
      hint: didYouMean(String(name), known) ?? `the passes are ${known.join(', ')}`,
    });
  });
}

export function runPasses(
  graph: Graph,
  passes: readonly Pass[],
  context: PassContext,
  onPass?: (report: PassReport) => void,
): Graph {
  return passes.reduce((before, pass) => {
    const start = performance.now();
    const after = pass.run(before, context);
    const seconds = secondsSince(start);
    passSeconds.cell(pass.name).add(seconds);
    onPass?.({ pass: pass.name, graph: after, milliseconds: seconds * 1000 });
    return after;
  }, graph);
}
