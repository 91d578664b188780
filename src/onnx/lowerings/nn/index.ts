import type { Lowerings } from '../row.js';
import { convolution } from './convolution.js';
import { layers } from './layers.js';
import { pooling } from './pooling.js';

export const nn = { ...convolution, ...pooling, ...layers } satisfies Lowerings;
