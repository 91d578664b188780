export { avgPool, maxPool } from '../nn/index.js';
export { type LocalResponseNormOptions, localResponseNorm } from '../nn/normalization.js';
export * from './attention.js';
export * from './initializers.js';
export * from './layers.js';
export * from './losses.js';
export * from './normalization.js';
