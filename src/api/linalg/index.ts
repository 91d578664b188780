export * from './einsum.js';
export * from './products.js';
