import type { Lowerings } from '../row.js';
import { convolution } from './convolution.js';
import { pooling } from './pooling.js';

export const nn = { ...convolution, ...pooling } satisfies Lowerings;
