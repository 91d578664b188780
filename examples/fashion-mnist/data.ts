import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { type Tensor, tensor } from 'tracegraph';

export interface Examples {
  /** uint8[count, 28, 28] */
  readonly images: Tensor;
  /** uint8[count] */
  readonly labels: Tensor;
}

/** An IDX file of bytes: its fourth byte is the rank, and the sizes follow as big-endian words. */
function readIdx(path: string): Tensor {
  const bytes = gunzipSync(readFileSync(path));
  const shape = Array.from({ length: bytes[3] }, (_, axis) => bytes.readUInt32BE(4 + 4 * axis));
  return tensor(bytes.subarray(4 + 4 * shape.length), { shape });
}

/** Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research, under the MIT licence. */
export function readExamples(folder: string, part: 'train' | 't10k'): Examples {
  return {
    images: readIdx(join(folder, `${part}-images-idx3-ubyte.gz`)),
    labels: readIdx(join(folder, `${part}-labels-idx1-ubyte.gz`)),
  };
}
