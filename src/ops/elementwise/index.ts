export * from './activations.js';
export * from './arithmetic.js';
export * from './casts.js';
export * from './comparisons.js';
export * from './division.js';
export * from './powers.js';
export * from './rounding.js';
export * from './selection.js';
