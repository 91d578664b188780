export * as linalg from './algebra.js';
export * from './einsum.js';
export * from './products.js';
