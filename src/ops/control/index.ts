export { Case, If } from './branch.js';
export { CustomGradient } from './custom-gradient.js';
export { Loop } from './loop.js';
