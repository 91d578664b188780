export * from './clipping.js';
export * from './optimizers.js';
export * from './schedules.js';
