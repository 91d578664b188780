import { Tensor } from '../tracing/tensor.js';
import { expandDims, gather, reshape, slice, squeeze, transpose } from './arrays/index.js';
import {
  abs,
  add,
  cast,
  div,
  equal,
  exp,
  greater,
  greaterEqual,
  less,
  lessEqual,
  log,
  mul,
  neg,
  pow,
  relu,
  sigmoid,
  sqrt,
  square,
  sub,
  tanh,
} from './elementwise/index.js';
import { matmul } from './linalg/index.js';
import { argMax, max, mean, min, softmax, sum } from './reductions/index.js';

const arithmetic = { add, sub, mul, div, pow, neg, abs, square, sqrt, exp, log, tanh, sigmoid, relu, cast, matmul };
const comparisons = { equal, less, lessEqual, greater, greaterEqual };
const reductions = { sum, mean, max, min, argMax, softmax };
const shaping = { reshape, transpose, expandDims, squeeze, slice, gather };
const methods = { ...arithmetic, ...comparisons, ...reductions, ...shaping };

/** The common array functions as methods, so that `relu(matmul(x, w))` is also `x.matmul(w).relu()`. */
export type TensorMethods = {
  readonly [Name in keyof typeof methods]: (typeof methods)[Name] extends (x: never, ...rest: infer Rest) => Tensor
    ? (...rest: Rest) => Tensor
    : never;
};

// `Tensor` lies below the array functions, so they are added to it from here.
declare module '../tracing/tensor.js' {
  interface Tensor extends TensorMethods {}
}

for (const [name, f] of Object.entries(methods) as [string, (...args: unknown[]) => Tensor][]) {
  function method(this: Tensor, ...rest: unknown[]): Tensor {
    return f(this, ...rest);
  }
  Object.defineProperty(Tensor.prototype, name, { value: method, writable: true, configurable: true });
}
