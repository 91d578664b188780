import { type Attrs, mapSubgraphs } from '../graph/attrs.js';
import { Builder } from '../graph/builder.js';
import type { Graph, Node, Value } from '../graph/graph.js';
import { asList, type Op, type OpTable } from '../graph/op.js';
import type { Operand } from '../graph/operand.js';
import { rebuild, type Visitor, valueCount, withoutDeadNodes } from '../graph/replay.js';
import type { Pass, PassContext } from './pass.js';

/** A node as a rule meets it. Its inputs and its subgraphs have been rewritten already. */
export interface Match<A = Attrs> {
  /** The node in the graph that the pass was given. */
  readonly node: Node;
  readonly inputs: readonly Operand[];
  readonly attrs: A;
  /** Whether anything reads this output of the node. */
  isUsed(output: number): boolean;
  /** Whether an operand has other readers, so that folding its node into this one would compute it twice. */
  isShared(operand: Operand): boolean;
}

/** Returns what replaces a node's outputs, or `undefined` to leave the node to the next rule. It decides, then emits. */
export type Rule<A = Attrs> = (
  match: Match<A>,
  b: Builder,
  context: PassContext,
) => Operand | readonly Operand[] | undefined;

/** Rules that keep notes are given as a function, which is called afresh for each walk over a graph. */
export type Rules = readonly Rule[] | ((graph: Graph, context: PassContext) => readonly Rule[]);

const opsOf = new WeakMap<Rule, ReadonlySet<string>>();

/** A rule for the nodes of one op, or of several that have these attributes. */
export function on<A>(ops: Op<A> | readonly Op<A>[], rule: Rule<A>): Rule {
  const names = new Set(asList(ops).map(({ name }) => name));
  const picky: Rule = (match, b, context) => rule(match as Match<A>, b, context);
  opsOf.set(picky, names);
  return picky;
}

/**
 * A pass that offers each node, in order and in subgraphs too, to each rule, and then drops what is no longer used.
 * It gives back the same graph if no rule applies, which it finds out without building another.
 */
export function rewrite(name: string, rules: Rules): Pass {
  return { name, settles: true, run: (graph, context) => new Rewriter(rules, context, true).run(graph) };
}

/** Rewrites a graph with rules that must meet each node only once. */
export function rewriteOnce(graph: Graph, rules: Rules, context: PassContext): Graph {
  return new Rewriter(rules, context, false).run(graph);
}

class Rewriter {
  readonly #results = new Map<Graph, Graph>();

  constructor(
    readonly rules: Rules,
    readonly context: PassContext,
    readonly rehearses: boolean,
  ) {}

  readonly run = (graph: Graph): Graph => {
    let result = this.#results.get(graph);
    if (!result) {
      const { ops } = this.context;
      const isSettled = this.rehearses && !new Rehearsal(ops).changes(graph, this.#visitor(graph, true));
      result = withoutDeadNodes(isSettled ? graph : rebuild(graph, ops, this.#visitor(graph, false)));
      this.#results.set(graph, result);
    }
    return result;
  };

  #visitor(graph: Graph, isRehearsal: boolean): Visitor {
    const { context } = this;
    const rules = typeof this.rules === 'function' ? this.rules(graph, context) : this.rules;
    const uses = countUses(graph);
    const shared = new Set<Operand>();
    const isShared = (x: Operand): boolean => (isRehearsal ? uses[(x as Value).id] > 1 : shared.has(x));
    const rulesByOp = new Map<string, readonly Rule[]>();
    return (b, node, inputs) => {
      if (!isRehearsal) for (const [i, { id }] of node.inputs.entries()) if (uses[id] > 1) shared.add(inputs[i]);
      const { op } = node;
      if (!rulesByOp.has(op))
        rulesByOp.set(
          op,
          rules.filter((rule) => opsOf.get(rule)?.has(op) ?? true),
        );
      const isUsed = (output: number): boolean => uses[node.outputs[output].id] > 0;
      const match = { node, inputs, attrs: mapSubgraphs(node.attrs, this.run), isUsed, isShared };
      for (const rule of rulesByOp.get(op) as readonly Rule[]) {
        const replacement = rule(match, b, context);
        if (replacement) return asList(replacement);
      }
      return b.copy(node, inputs, match.attrs);
    };
  }
}

function countUses(graph: Graph): Uint32Array {
  const uses = new Uint32Array(valueCount(graph));
  for (const { inputs } of graph.nodes) for (const { id } of inputs) uses[id]++;
  for (const { value } of graph.results) uses[value.id]++;
  return uses;
}

const CHANGED = Symbol('changed');

/** Lets a graph's own values stand for themselves, and stops at the first thing that would differ. */
class Rehearsal extends Builder {
  constructor(readonly ops: OpTable) {
    super();
  }

  changes(graph: Graph, visit: Visitor): boolean {
    try {
      return graph.nodes.some((node) => visit(this, node, node.inputs) !== node.outputs);
    } catch (signal) {
      if (signal === CHANGED) return true;
      throw signal;
    }
  }

  override copy(node: Node, inputs: readonly Operand[], attrs: Attrs = node.attrs): readonly Operand[] {
    return attrs === node.attrs && inputs === node.inputs ? node.outputs : this.emit();
  }

  protected emit(): never {
    throw CHANGED;
  }
}
