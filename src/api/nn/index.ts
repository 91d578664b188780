export * from './convolution.js';
export * from './pooling.js';
export type { Padding, PerAxis, WindowOptions } from './window.js';
