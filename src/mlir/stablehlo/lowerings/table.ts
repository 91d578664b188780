import type { Lowering } from '../builder.js';
import { control } from './control.js';
import { elementwise } from './elementwise.js';
import { indexing } from './indexing.js';
import { products } from './products.js';
import { reductions } from './reductions.js';
import { shapes } from './shapes.js';

const families: readonly object[] = [control, elementwise, shapes, indexing, reductions, products];

export const lowerings: ReadonlyMap<string, Lowering> = new Map(families.flatMap(Object.entries));
