import type { Lowerings } from './row.js';

export const image = {} satisfies Lowerings;
