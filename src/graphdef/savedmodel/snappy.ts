import { BinaryReader } from '@bufbuild/protobuf/wire';
import { damaged } from '../../io/bytes.js';

const Element = { LITERAL: 0, SHORT_COPY: 1, COPY: 2, FAR_COPY: 3 } as const;
/** The densest element spells 64 bytes in 3. */
const MOST_GROWTH = 22;

/** Undoes Snappy: a length, then runs of bytes that are either spelled out or copied from earlier in the result. */
export function uncompress(input: Buffer): Buffer {
  const fault = (): Error => damaged('a block does not uncompress');
  const reader = new BinaryReader(input);
  const size = reader.uint32();
  if (size > MOST_GROWTH * input.length) throw fault();
  const output = Buffer.alloc(size);
  const integer = (bytes: number): number => {
    reader.pos += bytes;
    return input.readUIntLE(reader.pos - bytes, bytes);
  };
  let end = 0;
  while (reader.pos < input.length) {
    const tag = integer(1);
    const [kind, rest] = [tag & 3, tag >> 2];
    if (kind === Element.LITERAL) {
      const length = 1 + (rest < 60 ? rest : integer(rest - 59));
      if (input.copy(output, end, reader.pos, reader.pos + length) < length) throw fault();
      reader.pos += length;
      end += length;
    } else {
      const isShort = kind === Element.SHORT_COPY;
      const stop = end + (isShort ? 4 + (rest & 7) : 1 + rest);
      const distance = isShort ? ((rest >> 3) << 8) + integer(1) : integer(kind === Element.COPY ? 2 : 4);
      if (distance === 0 || distance > end || stop > size) throw fault();
      // Byte by byte, since a copy may read what it has just written.
      for (; end < stop; end++) output[end] = output[end - distance];
    }
  }
  if (end < size) throw fault();
  return output;
}
