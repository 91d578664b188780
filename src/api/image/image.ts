export * from './colour.js';
export * from './geometry.js';
export * from './suppression.js';
export * from './windows.js';
