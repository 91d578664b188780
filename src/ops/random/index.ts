export * from './stateless.js';
