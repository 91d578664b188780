export * from './activations.js';
export * from './arithmetic.js';
