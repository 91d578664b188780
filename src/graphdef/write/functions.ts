import { createHash } from 'node:crypto';
import { create, equals } from '@bufbuild/protobuf';
import { unimplemented } from '../../graph/errors.js';
import type { Graph } from '../../graph/graph.js';
import { Names } from '../../graph/names.js';
import type { OpTable } from '../../graph/op.js';
import type { Operand } from '../../graph/operand.js';
import { replay } from '../../graph/replay.js';
import type { TensorType } from '../../graph/shape.js';
import { encodeFunction } from '../encode.js';
import { type FunctionDef, FunctionDefSchema } from '../generated/graph_pb.js';
import { writeDType } from '../types.js';
import { GraphDefBuilder, type Writers, Written } from './builder.js';
import { lowerCaseName } from './names.js';

export interface WrittenFunction {
  readonly name: string;
  readonly isStateful: boolean;
}

export interface Parameter extends TensorType {
  readonly name: string;
}

/** Collects the function library of a file. */
export class FunctionWriter {
  readonly ops: OpTable;
  readonly writers: Writers;
  /** Callees come before their callers. */
  readonly definitions = new Map<string, FunctionDef>();
  readonly #written = new Map<Graph, WrittenFunction>();

  constructor(ops: OpTable, writers: Writers) {
    this.ops = ops;
    this.writers = writers;
  }

  add(graph: Graph): WrittenFunction {
    const written =
      this.#written.get(graph) ?? this.define(graph.name, graph.parameters, (b, args) => replay(b, graph, args));
    this.#written.set(graph, written);
    return written;
  }

  /** Adds the function that `build` issues. */
  define(
    wanted: string,
    parameters: readonly Parameter[],
    build: (b: GraphDefBuilder, args: readonly Operand[]) => readonly Operand[],
  ): WrittenFunction {
    const argumentNames = new Names();
    const args = parameters.map((each) => new Written(each, argumentNames.claim(lowerCaseName(each.name)), ''));
    const b = new GraphDefBuilder(
      this,
      args.map(({ node }) => node),
      true,
    );
    const results = build(b, args).map((value) => ({ name: argumentNames.claim('result'), value }));
    const ret = Object.fromEntries(results.map((result) => [result.name, b.reference(result.value)]));
    const signature = {
      inputArg: args.map(({ node, dtype }) => ({ name: node, type: writeDType(dtype) })),
      outputArg: results.map((result) => ({ name: result.name, type: writeDType(result.value.dtype) })),
      isStateful: b.isStateful,
    };
    const define = (name: string): FunctionDef => ({
      ...create(FunctionDefSchema, { signature: { ...signature, name }, ret }),
      nodeDef: b.nodes,
    });
    // TensorFlow keeps the functions of all the files that it has loaded in one table, so a name tells the content.
    const hash = createHash('sha256');
    for (const chunk of encodeFunction(define(''))) hash.update(chunk);
    const name = `${lowerCaseName(wanted).replace(/_[\da-f]{16}$/, '')}_${hash.digest('hex').slice(0, 16)}`;
    this.definitions.set(name, define(name));
    return { name, isStateful: b.isStateful };
  }

  /** Adds functions as another file had them. */
  carry(functions: readonly FunctionDef[]): void {
    for (const definition of functions) {
      const name = definition.signature?.name ?? '';
      const known = this.definitions.get(name) ?? definition;
      if (known !== definition && !equals(FunctionDefSchema, known, definition)) {
        throw unimplemented(`unsupported ops from two files use different functions named ${JSON.stringify(name)}`);
      }
      this.definitions.set(name, definition);
    }
  }
}
