import { order } from './order.js';
import { reduce } from './reduce.js';
import { rows } from './rows.js';
import { segments } from './segments.js';

export const reductions = { ...reduce, ...rows, ...order, ...segments };
