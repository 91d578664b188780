import type { Lowerings } from '../row.js';
import { indexing } from './indexing.js';
import { shapes } from './shapes.js';
import { slices } from './slices.js';

export const arrays = { ...shapes, ...slices, ...indexing } satisfies Lowerings;
