export * as image from './image.js';
