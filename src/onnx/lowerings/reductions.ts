import type { Lowerings } from './row.js';

export const reductions = {} satisfies Lowerings;
