import type { Op, OpTable } from '../graph/op.js';
import * as all from './all.js';

export const builtinOps: OpTable = new Map(Object.values<Op>(all).map((op) => [op.name, op]));
