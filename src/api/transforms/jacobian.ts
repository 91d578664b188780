import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import { build } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { type AnyFunction, checkFunction } from '../../tracing/trace.js';
import { unflatten } from '../../tracing/tree.js';
import { type MapTensors, treeMap } from '../tree.js';
import { differentiable } from './differentiable.js';
import { grad, linearise } from './grad.js';
import { type ArgNums, type Selected, selectArguments } from './selection.js';
import { vmap } from './vmap.js';

export interface JacobianOptions<N extends ArgNums = ArgNums> {
  /** The position of the argument to differentiate by, or a list of them. By default 0. */
  readonly argnums?: N;
}

/**
 * The derivative of each element of the result by each element of the first argument, by reverse mode. Each result
 * tensor is replaced by a tree like the argument, whose tensors have the result's axes and then the argument's.
 * @example jacobian((x: Tensor) => mul(x, x))(tensor([1, 2])); // [[2, 0], [0, 4]]
 */
export function jacobian<A extends unknown[], R, const N extends ArgNums = 0>(
  f: (...args: A) => R,
  options?: JacobianOptions<N>,
): (...args: A) => MapTensors<R, Selected<A, N>>;
export function jacobian(f: AnyFunction, options: JacobianOptions = {}): (...args: unknown[]) => unknown {
  checkFunction('jacobian', f);
  const { argnums = 0 } = checkOptions('jacobian', options, ['argnums']);
  return (...args) => {
    const { primal, root, call } = selectArguments(f, args, argnums);
    const { result, pullback } = linearise(call, primal, root);
    const { operands, structure } = differentiable(result, 'the result');
    const blocks = operands.map((y) => {
      const rows = vmap((seed: Tensor) => pullback([y], [seed.operand]))(basisOf(y));
      return treeMap(
        ({ operand }) => build((b) => b.reshape(operand, [...b.sizes.of(y), ...b.sizes.of(operand).slice(1)])),
        rows,
      );
    });
    return unflatten(structure, blocks);
  };
}

/** One tensor like `y` for each of its elements, which is 1 there and 0 elsewhere. */
function basisOf(y: Operand): Tensor {
  return build((b) => {
    const sizes = b.sizes.of(y);
    const count = b.sizes.product(sizes);
    const positions = b.range(0, count);
    return b.reshape(b.cast(b.equal(b.expandDims(positions, 1), positions), y.dtype), [count, ...sizes]);
  });
}

/** The Jacobian of the gradient of a function that gives a scalar. */
export function hessian<A extends unknown[], const N extends ArgNums = 0>(
  f: (...args: A) => Tensor,
  options: JacobianOptions<N> = {},
): (...args: A) => MapTensors<Selected<A, N>, Selected<A, N>> {
  checkOptions('hessian', options, ['argnums']);
  return jacobian(grad(f, options), options);
}
