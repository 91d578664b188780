import { relative } from 'node:path';
import { type Node, SyntaxKind } from 'typescript/ast';
import { API, type Checker, ModuleKind, type Symbol as Name, SymbolFlags } from 'typescript/sync';

/** One declaration, or one overload, as the built `.d.ts` files have it. */
export interface Declaration {
  readonly comment: string;
  readonly code: string;
}

export interface Entry {
  readonly name: string;
  /** The namespace that exports it, such as `nn`. */
  readonly namespace?: string;
  /** Where it is declared, below `src/`. */
  readonly file: string;
  readonly isType: boolean;
  readonly declarations: readonly Declaration[];
}

export interface Surface {
  readonly exported: readonly Entry[];
  /** What the exports' types mention, and what those mention in turn, without being exported. */
  readonly supporting: readonly Entry[];
}

/** Reads the public API out of a folder of declaration files. */
export function readSurface(folder: string): Surface {
  const api = new API({ cwd: folder });
  try {
    const index = `${folder}/index.d.ts`;
    const program = api.createProgram([index], { module: ModuleKind.NodeNext, types: ['node'], skipLibCheck: true });
    const { checker } = program.getProject();
    const module = checker.getSymbolAtLocation(program.getSourceFile(index) as Node) as Name;
    const fileOf = (node: Node): string => relative(folder, node.getSourceFile().fileName);
    const entryOf = ({ name, namespace, symbol }: Export): Entry => {
      const nodes = nodesOf(symbol);
      const declarations = nodes.map((node) => declarationOf(node, symbol.name, name));
      return { name, namespace, file: fileOf(nodes[0]), isType: !(symbol.flags & SymbolFlags.Value), declarations };
    };
    const exports = exportsOf(checker, module);
    const reached = new Set(exports.map(({ symbol }) => symbol));
    const isPublic = new Set(reached);
    // The loop also meets the symbols that it adds. A private constant is mentioned only for its keys.
    for (const symbol of reached) {
      if (symbol.flags & SymbolFlags.Variable && !isPublic.has(symbol)) continue;
      for (const mentioned of mentionsOf(checker, symbol)) {
        const [node] = nodesOf(mentioned);
        if (node?.parent?.kind === SyntaxKind.SourceFile && !fileOf(node).startsWith('..')) reached.add(mentioned);
      }
    }
    const supporting = [...reached].slice(isPublic.size).map((symbol) => entryOf({ name: symbol.name, symbol }));
    return { exported: exports.map(entryOf), supporting };
  } finally {
    api.close();
  }
}

interface Export {
  readonly name: string;
  readonly namespace?: string;
  readonly symbol: Name;
}

function exportsOf(checker: Checker, module: Name, namespace?: string): Export[] {
  return checker.getExportsOfModule(module).flatMap((exported) => {
    const [{ name }, symbol] = [exported, resolved(checker, exported)];
    if (!(symbol.flags & SymbolFlags.ValueModule)) return { name, namespace, symbol };
    return exportsOf(checker, symbol, namespace ? `${namespace}.${name}` : name);
  });
}

function resolved(checker: Checker, symbol: Name): Name {
  return symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
}

/** The statements that declare a symbol. */
function nodesOf(symbol: Name): Node[] {
  const nodes = symbol.declarations.flatMap((handle) => handle.resolve() ?? []);
  return nodes.map((node) => (node.kind === SyntaxKind.VariableDeclaration ? node.parent.parent : node));
}

function mentionsOf(checker: Checker, symbol: Name): Name[] {
  const identifiers: Node[] = [];
  const collect = (node: Node): void => {
    if (node.kind === SyntaxKind.Identifier) identifiers.push(node);
    node.forEachChild(collect);
  };
  nodesOf(symbol).forEach(collect);
  return checker.getSymbolAtLocation(identifiers).flatMap((found) => (found ? resolved(checker, found) : []));
}

function declarationOf(node: Node, declaredName: string, name: string): Declaration {
  const [, comment = ''] = /.*\/\*\*(.*?)\*\//s.exec(node.getFullText().slice(0, node.getLeadingTriviaWidth())) ?? [];
  const code = node
    .getText()
    .replace(/^(export )?(declare )?/, '')
    .replace(new RegExp(`(?<=^[a-z ]+ )${declaredName}\\b`), name)
    .replace(/import\(['"][^)]*['"]\)\./g, '')
    .replace(/^ *#private;\n/m, '')
    .replace(/^( {4})+/gm, (indent) => indent.slice(indent.length / 2));
  return { comment: comment.replace(/^ *\* ?/gm, '').trim(), code };
}
