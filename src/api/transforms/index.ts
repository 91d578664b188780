export * from './branches.js';
export * from './custom-grad.js';
export { type GradOptions, grad, stopGradient, valueAndGrad, vjp } from './grad.js';
export * from './jacobian.js';
export * from './jvp.js';
export * from './loops.js';
export * from './tape.js';
export * from './vmap.js';
