import type { Lowering } from '../builder.js';
import { arrays } from './arrays/index.js';
import { control } from './control.js';
import { core } from './core.js';
import { elementwise } from './elementwise/index.js';
import { image } from './image.js';
import { linalg } from './linalg.js';
import { nn } from './nn/index.js';
import { reductions } from './reductions/index.js';

const families: readonly object[] = [core, control, elementwise, arrays, reductions, linalg, nn, image];

export const lowerings: ReadonlyMap<string, Lowering> = new Map(families.flatMap(Object.entries));
