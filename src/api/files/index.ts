export { type LoadOptions, load } from './load.js';
