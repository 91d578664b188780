import { inspect } from 'node:util';
import { invalid, TracegraphError } from '../graph/errors.js';
import { identityKey } from '../graph/keys.js';
import { ARRAY, type Container, containerOf, OBJECT } from './containers.js';

/** A tree without its leaves. Values that are neither leaves nor containers are static, and are kept in it. */
export type Structure =
  | { readonly kind: 'leaf' }
  | { readonly kind: 'static'; readonly value: unknown }
  | {
      readonly kind: 'container';
      readonly container: Container;
      readonly keys: readonly unknown[];
      readonly children: readonly Structure[];
    };

export type Path = readonly unknown[];
export type LeafTest<L> = (value: unknown) => value is L;

export interface Flattened<L> {
  readonly leaves: L[];
  readonly structure: Structure;
}

const LEAF: Structure = { kind: 'leaf' };
const MAX_DEPTH = 200;

/** Takes a tree apart. `root` names it in errors. `isLeaf` is also told whether a value is its parent's layout. */
export function flatten<L>(
  tree: unknown,
  isLeaf: (value: unknown, isLayout: boolean) => value is L,
  root: string,
): Flattened<L> {
  const leaves: L[] = [];
  const path: unknown[] = [];
  const visit = (value: unknown, isLayout: boolean): Structure => {
    if (isLeaf(value, isLayout)) {
      leaves.push(value);
      return LEAF;
    }
    const container = containerOf(value);
    if (!container) return staticNode(value, root, path);
    if (path.length === MAX_DEPTH) {
      throw new TracegraphError('RESOURCE_EXHAUSTED', `${root} is nested more than ${MAX_DEPTH} deep, or holds itself`);
    }
    const keys = container.keys(value as never);
    const children = keys.map((key) => {
      path.push(key);
      const child = visit(
        container.child(value as never, key as never),
        key !== undefined && key === container.layoutKey,
      );
      path.pop();
      return child;
    });
    return { kind: 'container', container, keys, children };
  };
  return { structure: visit(tree, false), leaves };
}

function staticNode(value: unknown, root: string, path: Path): Structure {
  if (ArrayBuffer.isView(value)) {
    throw invalid(`${formatPath(root, path)} is ${describeValue(value)}, not a tensor`, {
      hint: 'make one with tensor()',
    });
  }
  if (value instanceof Promise) {
    // The caller gets this error instead of the promise, so could never handle its rejection.
    value.catch(() => undefined);
    throw invalid(`${formatPath(root, path)} is a promise, but tracing is synchronous`, {
      hint: 'await it first, outside any traced function',
    });
  }
  return { kind: 'static', value };
}

export function unflatten(structure: Structure, leaves: readonly unknown[]): unknown {
  let next = 0;
  const visit = (node: Structure): unknown => {
    if (node.kind === 'leaf') return leaves[next++];
    return node.kind === 'static' ? node.value : node.container.build(node.keys, node.children.map(visit));
  };
  return visit(structure);
}

/**
 * The values that a tree has where a structure has leaves, whatever the order of its keys.
 * Throws where the two differ. Static values may differ only if `ignoreStatics`.
 */
export function leavesLike(structure: Structure, tree: unknown, root: string, ignoreStatics = false): unknown[] {
  const leaves: unknown[] = [];
  const path: unknown[] = [];
  const mismatch = (value: string, expected: string): Error =>
    invalid(`${formatPath(root, path)} is ${value}, but must be ${expected}`);
  const visit = (node: Structure, value: unknown): unknown => {
    if (node.kind === 'leaf') return leaves.push(value);
    if (node.kind === 'static') {
      if (ignoreStatics || Object.is(value, node.value)) return;
      throw mismatch(describeValue(value), describeValue(node.value));
    }
    const { container, keys, children } = node;
    if (containerOf(value) !== container) throw mismatch(describeValue(value), describeKeys(container, keys));
    const actual = container.keys(value as never);
    if (actual.length !== keys.length || !keys.every((key) => container.has(value as never, key as never))) {
      throw mismatch(describeKeys(container, actual), describeKeys(container, keys));
    }
    return keys.forEach((key, i) => {
      path.push(key);
      visit(children[i], container.child(value as never, key as never));
      path.pop();
    });
  };
  visit(structure, tree);
  return leaves;
}

/** Whether a tree has exactly this structure, whose leaves are then added to `leaves`. It builds no key, for speed. */
export function matches<L>(structure: Structure, tree: unknown, isLeaf: LeafTest<L>, leaves: L[]): boolean {
  if (structure.kind === 'leaf') return isLeaf(tree) && leaves.push(tree) > 0;
  if (structure.kind === 'static') return Object.is(tree, structure.value);
  const { container, keys, children } = structure;
  if (containerOf(tree) !== container) return false;
  const actual = container === ARRAY ? (tree as unknown[]) : container.keys(tree as never);
  if (actual.length !== keys.length) return false;
  for (let i = 0; i < keys.length; i++) {
    if (container !== ARRAY && actual[i] !== keys[i]) return false;
    if (!matches(children[i], container.child(tree as never, keys[i] as never), isLeaf, leaves)) return false;
  }
  return true;
}

/** Equal for equal structures. Static primitives compare by value, and anything else by identity. */
export function structureKey(node: Structure): string {
  if (node.kind === 'leaf') return '*';
  if (node.kind === 'static') return staticKey(node.value);
  return `${node.container.name}(${node.children.map((child, i) => `${staticKey(node.keys[i])}:${structureKey(child)}`)})`;
}

function staticKey(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value);
  if (typeof value === 'symbol')
    return Symbol.keyFor(value) === undefined ? identityKey(value as never) : String(value);
  return Object(value) === value ? identityKey(value as object) : inspect(value);
}

/** Each leaf and each static value, in order, with the keys that lead to it. */
export function* walk(
  node: Structure,
  path: Path = [],
): Generator<readonly [Path, Exclude<Structure, { kind: 'container' }>]> {
  if (node.kind !== 'container') yield [path, node];
  else for (const [i, child] of node.children.entries()) yield* walk(child, [...path, node.keys[i]]);
}

export function leafPaths(structure: Structure): Path[] {
  return [...walk(structure)].flatMap(([path, { kind }]) => (kind === 'leaf' ? [path] : []));
}

export function isFlatObject(node: Structure): boolean {
  return (
    node.kind === 'container' && node.container === OBJECT && node.children.every(({ kind }) => kind !== 'container')
  );
}

/** A path as JavaScript would spell it: `state[0].w`. */
export function formatPath(root: string, path: Path): string {
  const step = (key: unknown): string =>
    typeof key === 'string' && /^[A-Za-z_$][\w$]*$/.test(key) ? `.${key}` : `[${inspect(key)}]`;
  return root + path.map(step).join('');
}

export function describeKeys(container: Container, keys: readonly unknown[]): string {
  return container === ARRAY
    ? `an array of ${keys.length}`
    : `${container.name} with the keys { ${keys.map(String).join(', ')} }`;
}

/** A few words for a value that is not what was expected. */
export function describeValue(value: unknown): string {
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return inspect(value, { maxStringLength: 40 });
  return containerOf(value)?.name ?? `a ${value.constructor.name}`;
}

export const MISSING_AWAIT = 'is an await missing?';

/** What to do about a value that stands where a tensor must. */
export function tensorHint(value: unknown): string {
  if (value instanceof Promise) return MISSING_AWAIT;
  if (value === undefined) return 'is a return missing? Or for x[i], which a tensor lacks, write gather(x, i)';
  return 'make one with tensor()';
}
