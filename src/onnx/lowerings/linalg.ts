import type { Lowerings } from './row.js';

export const linalg = {} satisfies Lowerings;
