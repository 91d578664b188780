export type { Format } from './formats.js';
export { type LoadOptions, load } from './load.js';
export { type SaveOptions, save, serialize } from './save.js';
