import { basename, isAbsolute, sep } from 'node:path';
import { invalid } from '../graph/errors.js';
import { type Location, shortPath } from '../graph/location.js';
import { Names } from '../graph/names.js';
import { denseElements } from './elements.js';
import { type Attributes, type Func, type Module, type Operation, type Piece, Region, type Wire } from './ir.js';
import { functionType, keyword, quoted, symbol, typesOf, valueName } from './syntax.js';

export interface PrintOptions {
  /** `false` leaves them out. By default a file is named as from the working directory; one outside it, by its name alone. */
  readonly locations?: boolean | 'absolute';
  /** Writes every op in MLIR's generic form, which a tool can parse without knowing the dialect. */
  readonly generic?: boolean;
}

const CHUNK_LENGTH = 2 ** 16;

/** The text of a module, in chunks that are far below the longest string. */
export function printModule(module: Module, options: PrintOptions): Iterable<string> {
  const { locations = true, generic = false } = options;
  if (![true, false, 'absolute'].includes(locations)) {
    throw invalid(`locations is true, false or 'absolute', not ${String(locations)}`);
  }
  if (typeof generic !== 'boolean') throw invalid(`generic is true or false, not ${String(generic)}`);
  return inChunks(new Printer({ locations, generic }).module(module));
}

function* inChunks(texts: Iterable<string>): Generator<string> {
  let chunk = '';
  for (const text of texts) {
    chunk += text;
    if (chunk.length < CHUNK_LENGTH) continue;
    yield chunk;
    chunk = '';
  }
  yield chunk;
}

class Printer {
  readonly #options: PrintOptions;
  readonly #locations = new Map<Location, string>();
  readonly #wires = new Map<Wire, string>();
  #names = new Names();

  constructor(options: PrintOptions) {
    this.#options = options;
  }

  *module({ name, attributes, declarations = [], functions }: Module): Generator<string> {
    yield* this.#pieces([`module ${symbol(name)}`, ...dictionary(' attributes {', attributes, '}'), ' {\n'], '');
    yield* this.#operations(declarations, '  ');
    for (const func of functions) yield* this.#function(func);
    yield '}\n';
  }

  readonly #nameOf = (wire: Wire): string => {
    const name = this.#wires.get(wire) ?? `%${this.#names.claim(valueName(wire.hint))}`;
    this.#wires.set(wire, name);
    return name;
  };

  readonly #declaration = (wire: Wire): string => `${this.#nameOf(wire)}: ${wire.type}`;

  *#function({ name, body, attributes, parameterAttributes, resultAttributes }: Func): Generator<string> {
    this.#names = new Names();
    this.#wires.clear();
    const parameters = body.parameters.map((wire, i) => [
      this.#declaration(wire),
      ...dictionary(' {', parameterAttributes?.[i], '}'),
    ]);
    const returned = body.operations[body.operations.length - 1].operands;
    const results = returned.map(({ type }, i) => [type, ...dictionary(' {', resultAttributes?.[i], '}')]);
    const isBare = results.length === 1 && results[0].length === 1;
    const header = [
      `  func.func ${name === 'main' ? '' : 'private '}${symbol(name)}(`,
      ...separated(parameters),
      ...(isBare ? [') -> ', ...results[0]] : results.length > 0 ? [') -> (', ...separated(results), ')'] : [')']),
      ...dictionary(' attributes {', attributes, '}'),
    ];
    yield* this.#pieces([...header, ' ', body, '\n'], '  ');
  }

  *#operations(operations: readonly Operation[], indent: string): Generator<string> {
    for (const operation of operations) {
      const { results, location } = operation;
      const start = results.length > 0 ? `${indent}${results.map(this.#nameOf).join(', ')} = ` : indent;
      const pieces = [start, ...this.#form(operation, indent), `${this.#location(location)}\n`];
      if (pieces.every((piece) => typeof piece === 'string')) yield pieces.join('');
      else yield* this.#pieces(pieces, indent);
    }
  }

  #form(operation: Operation, indent: string): readonly Piece[] {
    const { name, operands, properties, attributes, regions = [], form } = operation;
    const names = operands.map(this.#nameOf).join(', ');
    if (name === 'func.return') return [operands.length > 0 ? `return ${names} : ${typesOf(operands)}` : 'return'];
    if (form && !this.#options.generic) return [name, ...form(operation, this.#nameOf)];
    const blocks = regions.map((region) => {
      const { parameters } = region;
      const label = parameters.length > 0 ? `${indent}^bb0(${parameters.map(this.#declaration).join(', ')}):\n` : '';
      return [new LabelledRegion(region, label)];
    });
    return [
      `${quoted(name)}(${names})`,
      ...dictionary(' <{', properties, '}>'),
      ...(blocks.length > 0 ? [' (', ...separated(blocks), ')'] : []),
      ...dictionary(' {', attributes, '}'),
      ` : ${functionType(operation)}`,
    ];
  }

  *#pieces(pieces: readonly Piece[], indent: string): Generator<string> {
    for (const piece of pieces) {
      if (typeof piece === 'string') yield piece;
      else if (piece instanceof Region) {
        yield `{\n${piece instanceof LabelledRegion ? piece.label : ''}`;
        yield* this.#operations(piece.operations, `${indent}  `);
        yield `${indent}}`;
      } else yield* denseElements(piece);
    }
  }

  #location(location: Location): string {
    const { locations } = this.#options;
    if (!locations) return '';
    if ('node' in location) return ` loc(${quoted(location.node)})`;
    const { file, line, column } = location;
    const text =
      this.#locations.get(location) ??
      ` loc(${quoted(locations === 'absolute' ? file : discreetPath(file))}:${line}:${column})`;
    this.#locations.set(location, text);
    return text;
  }
}

/** A region in the generic form, where it names its own parameters. */
class LabelledRegion extends Region {
  readonly label: string;

  constructor({ operations }: Region, label: string) {
    super();
    this.operations = operations;
    this.label = label;
  }
}

/** A path that climbs out of the working directory would tell as much of the machine as an absolute one. */
function discreetPath(file: string): string {
  const path = shortPath(file);
  const isOutside = isAbsolute(path) || path.startsWith(`..${sep}`) || file === sep + path;
  return isOutside ? basename(path) : path.replaceAll(sep, '/');
}

const separated = (items: readonly (readonly Piece[])[]): Piece[] =>
  items.flatMap((item, i) => (i === 0 ? item : [', ', ...item]));

/** Sorted, as MLIR keeps them. With no entries there are no brackets either. */
function dictionary(open: string, attributes: Attributes | undefined, close: string): Piece[] {
  const entries = Object.keys(attributes ?? {})
    .sort()
    .flatMap((name) => {
      const value = attributes?.[name];
      return value === undefined ? [] : [[`${keyword(name)} = `, value]];
    });
  return entries.length > 0 ? [open, ...separated(entries), close] : [];
}
