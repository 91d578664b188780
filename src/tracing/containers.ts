/** A kind of value that holds other values under keys. */
export interface Container {
  readonly name: string;
  /** The key of a child that says how the others are laid out, and is not itself data. */
  readonly layoutKey?: string;
  keys(value: never): readonly unknown[];
  child(value: never, key: never): unknown;
  has(value: never, key: never): boolean;
  build(keys: readonly unknown[], children: unknown[]): unknown;
}

export const ARRAY: Container = {
  name: 'an array',
  keys: (value: unknown[]) => Array.from(value.keys()),
  child: (value: unknown[], key: number) => value[key],
  has: (value: unknown[], key: number) => key < value.length,
  build: (_, children) => children,
};

export const OBJECT: Container = {
  name: 'an object',
  keys: Object.keys,
  child: (value: Record<string, unknown>, key: string) => value[key],
  has: Object.hasOwn,
  build: (keys, children) => Object.fromEntries(keys.map((key, i) => [key, children[i]])),
};

const MAP: Container = {
  name: 'a Map',
  keys: (value: Map<unknown, unknown>) => [...value.keys()],
  child: (value: Map<unknown, unknown>, key: unknown) => value.get(key),
  has: (value: Map<unknown, unknown>, key: unknown) => value.has(key),
  build: (keys, children) => new Map(keys.map((key, i) => [key, children[i]])),
};

/** An object of ours that is a tree, such as a ragged tensor. In a signature its parts are specs. */
export class Composite {
  readonly #container: Container;
  readonly #parts: Parts;

  /** @internal */
  constructor(container: Container, parts: Parts) {
    this.#container = container;
    this.#parts = parts;
  }

  /** @internal */
  get container(): Container {
    return this.#container;
  }

  /** @internal */
  get parts(): Parts {
    return this.#parts;
  }
}

export type Parts = Readonly<Record<string, unknown>>;

/** The container of one kind of composite, which `build` puts together again from its parts. */
export function compositeKind(name: string, build: (parts: Parts) => Composite, layoutKey?: string): Container {
  return {
    name,
    layoutKey,
    keys: ({ parts }: Composite) => Object.keys(parts),
    child: ({ parts }: Composite, key: string) => parts[key],
    has: ({ parts }: Composite, key: string) => Object.hasOwn(parts, key),
    build: (keys, children) => build(OBJECT.build(keys, children) as Parts),
  };
}

export function containerOf(value: unknown): Container | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (Array.isArray(value)) return ARRAY;
  const prototype = Object.getPrototypeOf(value);
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return OBJECT;
  return value instanceof Composite ? value.container : value instanceof Map ? MAP : undefined;
}
