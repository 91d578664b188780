export * from './einsum.js';
export * from './matmul.js';
