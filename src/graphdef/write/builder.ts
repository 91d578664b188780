import { create } from '@bufbuild/protobuf';
import { type Attrs, type AttrValue, attr } from '../../graph/attrs.js';
import { Builder } from '../../graph/builder.js';
import { unimplemented } from '../../graph/errors.js';
import { Graph, type Node } from '../../graph/graph.js';
import { attrsKey } from '../../graph/keys.js';
import { Literal } from '../../graph/literal.js';
import { Names } from '../../graph/names.js';
import { asList, type Op, type OpTable } from '../../graph/op.js';
import { type Facts, type Operand, TypedOperand } from '../../graph/operand.js';
import { outputPorts } from '../../graph/signature.js';
import { type AttrProto, writeAttr } from '../attrs.js';
import { type NodeDef, NodeDefSchema } from '../generated/graph_pb.js';
import { CONTROL_PORT, expectsList, isOpaque, type OpaqueOp } from '../opaque.js';
import type { FunctionWriter } from './functions.js';
import { nodeName } from './names.js';

/** A tensor in the file. */
export class Written extends TypedOperand {
  readonly node: string;
  /** What follows the node's name in a reference; `undefined` if that cannot be known. */
  readonly suffix: string | undefined;

  constructor(facts: Facts, node: string, suffix: string | undefined) {
    super(facts);
    this.node = node;
    this.suffix = suffix;
  }

  /** It carries no data, and says only that its node has run. */
  get isControl(): boolean {
    return this.suffix === CONTROL_PORT;
  }
}

/** Writes an op in other terms than as one node of its own name. */
export type Writer<A = Attrs> = (
  b: GraphDefBuilder,
  inputs: readonly Operand[],
  attrs: A,
  outputs: readonly Facts[],
) => Operand | readonly Operand[];
export type Writers = Readonly<Record<string, Writer<never>>>;

export interface NodeOptions {
  readonly name?: string;
  readonly attr?: Record<string, AttrProto>;
  /** The nodes to wait for. */
  readonly after?: readonly string[];
}

/** Appends TensorFlow's ops, as NodeDefs, to a graph or to a function. */
export class GraphDefBuilder extends Builder {
  readonly ops: OpTable;
  readonly functions: FunctionWriter;
  readonly nodes: NodeDef[] = [];
  /** Whether a node here can fail or has an effect, which TensorFlow must be told of a function. */
  isStateful = false;
  readonly #inFunction: boolean;
  readonly #names: Names;
  readonly #exact: ReadonlySet<Node>;
  readonly #constants = new Map<Literal, Written>();
  readonly #attrs = new Map<string, Record<string, AttrProto>>();
  /** The name for the nodes that stand for the one now being written. */
  #stem: string | undefined;

  /** No node gets a `reserved` name, but for the `exact` ones, which keep their own. */
  constructor(
    functions: FunctionWriter,
    reserved: Iterable<string>,
    inFunction: boolean,
    exact: ReadonlySet<Node> = new Set(),
  ) {
    super();
    this.ops = functions.ops;
    this.functions = functions;
    this.#names = new Names(reserved);
    this.#inFunction = inFunction;
    this.#exact = exact;
  }

  /** Appends a node of any of TensorFlow's ops, and returns its name. */
  node(op: string, inputs: readonly Operand[], { name, attr = {}, after = [] }: NodeOptions = {}): string {
    const node = create(NodeDefSchema);
    const written = inputs.map((input) => this.#written(input));
    const controls = [...written.filter(({ isControl }) => isControl).map((each) => each.node), ...after];
    node.input = written.filter(({ isControl }) => !isControl).map((input) => this.reference(input));
    for (const control of controls) node.input.push(`^${control}`);
    node.name = name ?? this.#names.claim(this.#stem ?? op);
    node.op = op;
    node.attr = attr;
    this.nodes.push(node);
    return node.name;
  }

  /** One of a node's outputs: the one at `index` among them all, and at `offset` in its port. */
  output(facts: Facts, node: string, port: string, index = 0, offset = index): Written {
    return new Written(facts, node, this.#inFunction ? `:${port}:${offset}` : index === 0 ? '' : `:${index}`);
  }

  /** `x`, under a name or after other nodes. */
  identity(x: Operand, options: NodeOptions): Written {
    const node = this.node('Identity', [x], { ...options, attr: { T: writeAttr(attr.type(), x.dtype) } });
    return this.output({ dtype: x.dtype, shape: x.shape }, node, 'output');
  }

  /** How a node's input or a function's result spells an operand. */
  reference(operand: Operand): string {
    const { node, suffix } = this.#written(operand);
    if (suffix !== undefined) return node + suffix;
    throw unimplemented(
      `the op of ${JSON.stringify(node)} is not supported, so it cannot move into or out of a function`,
      {
        at: { node },
        hint: 'save the graph as it was loaded, without optimising it',
      },
    );
  }

  protected emit(op: Op, inputs: readonly Operand[], attrs: Attrs, original?: Node): readonly Operand[] {
    const writer = this.functions.writers[op.name] as Writer | undefined;
    const isExact = original !== undefined && this.#exact.has(original);
    const outer = this.#stem;
    if (original) this.#stem = nodeName(original.name);
    try {
      if (isOpaque(op)) return this.#writeOpaque(op, inputs, attrs, isExact ? original.name : undefined);
      const facts = original?.outputs ?? this.infer(op, inputs, attrs);
      if (writer) return asList(writer(this, inputs, attrs, facts));
      return this.write(op, inputs, attrs, facts, isExact ? original.name : undefined);
    } finally {
      this.#stem = outer;
    }
  }

  /** Appends one node of an op as it is defined. */
  write(op: Op, inputs: readonly Operand[], attrs: Attrs, facts: readonly Facts[], name?: string): Written[] {
    const node = this.node(op.name, inputs, { name, attr: this.#writeAttrs(op, attrs) });
    if (op.effect) this.isStateful = true;
    let start = 0;
    return outputPorts(op, attrs).map(({ port }, index, all) => {
      if (port !== all[start].port) start = index;
      return this.output(facts[index], node, port.name, index, index - start);
    });
  }

  protected override constant(literal: Literal, original?: Node): Operand {
    if (!original || (this.#constants.has(literal) && !this.#exact.has(original))) return literal;
    this.#writeConstant(
      literal,
      this.#exact.has(original) ? original.name : this.#names.claim(nodeName(original.name)),
    );
    return literal;
  }

  #written(operand: Operand): Written {
    if (!(operand instanceof Literal)) return operand as Written;
    return this.#constants.get(operand) ?? this.#writeConstant(operand, this.#names.claim('const'));
  }

  #writeConstant(value: Literal, name: string): Written {
    const [written] = this.write(this.lookUp('Const'), [], { value, dtype: value.dtype }, [value], name);
    this.#constants.set(value, written);
    return written;
  }

  /** Nodes with equal attributes share one record of them. */
  #writeAttrs(op: Op, attrs: Attrs): Record<string, AttrProto> {
    const named = (value: AttrValue): AttrValue =>
      value instanceof Graph ? this.functions.add(value).name : Array.isArray(value) ? value.map(named) : value;
    const key = `${op.name} ${attrsKey(attrs)}`;
    const written =
      this.#attrs.get(key) ??
      Object.fromEntries(
        Object.keys(attrs)
          .sort()
          .map((name) => [name, writeAttr(op.attrs[name], named(attrs[name]))]),
      );
    this.#attrs.set(key, written);
    return written;
  }

  #writeOpaque(op: OpaqueOp, inputs: readonly Operand[], attrs: Attrs, name?: string): Written[] {
    if (expectsList(op, inputs, attrs)) {
      throw unimplemented(
        `${op.source.op} is not supported, and the lists that it works on have become dense tensors`,
        {
          at: { node: op.source.name },
        },
      );
    }
    // Colocation names nodes that may be gone.
    const { _class, ...attr } = op.source.attr;
    const node = this.node(op.source.op, inputs, { name, attr });
    this.nodes[this.nodes.length - 1].device = op.source.device;
    this.functions.carry(op.functions);
    this.isStateful = true;
    return this.infer(op, inputs, attrs).map((facts, index) => {
      const port = op.outputs[index].name;
      if (port === CONTROL_PORT) return new Written(facts, node, CONTROL_PORT);
      if (op.hasPorts !== this.#inFunction) return new Written(facts, node, undefined);
      return new Written(facts, node, port === '0' ? '' : `:${port}`);
    });
  }
}
