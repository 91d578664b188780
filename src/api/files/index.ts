export type { Format } from './formats.js';
export { type LoadOptions, load } from './load.js';
export type { CallOptions, LoadedModel } from './loaded-model.js';
export { type SaveOptions, save, serialize } from './save.js';
