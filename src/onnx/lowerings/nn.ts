import type { Lowerings } from './row.js';

export const nn = {} satisfies Lowerings;
