export { avgPool, maxPool } from '../nn/index.js';
export * from './attention.js';
export * from './initializers.js';
export * from './layers.js';
export * from './losses.js';
export * from './normalization.js';
