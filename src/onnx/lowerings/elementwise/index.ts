import type { Lowerings } from '../row.js';
import { activations } from './activations.js';
import { arithmetic } from './arithmetic.js';
import { bits } from './bits.js';
import { functions } from './functions.js';
import { selection } from './selection.js';

export const elementwise = { ...arithmetic, ...selection, ...functions, ...activations, ...bits } satisfies Lowerings;
