export { expandDims, mergeAxes } from './axes.js';
export { type RaggedOptions, type RecordsOptions, ragged, records } from './data.js';
export { type FieldUpdate, promote, type StructuredOptions, structured, update } from './fields.js';
export { at, gather, type Slice } from './indexing.js';
export { concat } from './joining.js';
export { fromLengths, fromPadded, fromSplits, type ToPaddedOptions, toPadded } from './rows.js';
export { type NestedSpec, raggedSpec, structuredSpec } from './specs.js';
