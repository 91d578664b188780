import { invalid } from '../../graph/errors.js';
import { Layout, type WindowAttrs } from '../../ops/nn/layout.js';
import type { Sliding } from '../../ops/nn/window.js';

/** One number for every spatial axis, or a number for each. */
export type PerAxis = number | readonly number[];

/**
 * `'valid'` adds nothing. `'same'` adds just enough for an output of `ceil(size / stride)`, with any odd element after
 * the image. A number is added on every side, and a list gives `[before, after]` for each spatial axis.
 */
export type Padding = 'same' | 'valid' | number | readonly (readonly [number, number])[];

export interface WindowOptions {
  /** How far the window moves at each step. */
  readonly strides?: PerAxis;
  /** By default `'valid'`. */
  readonly padding?: Padding;
}

export function perAxis(caller: string, name: string, value: PerAxis, axes: number): readonly number[] {
  const values = Array.isArray(value) ? value : new Array(axes).fill(value);
  if (values.length === axes && values.every((each) => Number.isInteger(each) && each > 0)) return values;
  throw invalid(`${caller}: ${name} must be a positive integer or a list of ${axes}, not ${JSON.stringify(value)}`);
}

function readPadding(caller: string, padding: Padding, axes: number): Pick<Sliding, 'padding' | 'pads'> {
  if (padding === 'same' || padding === 'valid') {
    return { padding: padding === 'same' ? 'SAME' : 'VALID', pads: new Array(2 * axes).fill(0) };
  }
  const pairs = Array.isArray(padding) ? padding : new Array(axes).fill([padding, padding]);
  const isSize = (size: number): boolean => Number.isInteger(size) && size >= 0;
  if (pairs.length === axes && pairs.every((pair) => Array.isArray(pair) && pair.length === 2 && pair.every(isSize))) {
    const pads = pairs.flat();
    return { padding: pads.some(Boolean) ? 'EXPLICIT' : 'VALID', pads };
  }
  throw invalid(
    `${caller}: padding must be 'same', 'valid', a size or ${axes} pairs of sizes, not ${JSON.stringify(padding)}`,
  );
}

/** Checks a caller's options for a window that moves along this many axes. */
export function readSliding(
  caller: string,
  { strides = 1, dilations = 1, padding = 'valid' }: WindowOptions & { readonly dilations?: PerAxis },
  axes: number,
): Sliding {
  return {
    strides: perAxis(caller, 'strides', strides, axes),
    dilations: perAxis(caller, 'dilations', dilations, axes),
    ...readPadding(caller, padding, axes),
  };
}

/** TensorFlow has no ops in one dimension, so a sequence is treated as an image of one row. */
export function alongRow({ strides, dilations, padding, pads }: Sliding): Sliding {
  return { strides: [1, ...strides], dilations: [1, ...dilations], padding, pads: [0, 0, ...pads] };
}

/** The attributes of a TensorFlow op on images with their channels last. */
export function windowAttrs(sliding: Sliding): WindowAttrs {
  return new Layout(sliding.strides.length + 2, false).attrs(sliding);
}
