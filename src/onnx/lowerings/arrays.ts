import type { Lowerings } from './row.js';

export const arrays = {} satisfies Lowerings;
