import { fileError } from '../failures.js';

export interface ObjectName {
  readonly uri: string;
  readonly bucket: string;
  /** Empty for the bucket itself. */
  readonly name: string;
}

const LONGEST_NAME = 1024;
const FORBIDDEN = /[\r\n\p{Surrogate}]|^\.\.?$/u;

/** The name is taken as it is written: nothing in it is unescaped or cleaned. */
export function parseName(uri: string): ObjectName {
  const [, bucket, name = ''] = /^gs:\/\/([a-z0-9][a-z0-9._-]*)(?:\/(.*))?$/is.exec(uri) ?? [];
  if (!bucket) throw fileError('INVALID_ARGUMENT', uri, 'is not of the form gs://bucket/object');
  if (FORBIDDEN.test(name) || Buffer.byteLength(name) > LONGEST_NAME) {
    throw fileError('INVALID_ARGUMENT', JSON.stringify(uri), 'is not a name that an object can have', {
      hint: `a name has at most ${LONGEST_NAME} bytes, is not . or .., and holds no line break`,
    });
  }
  return { uri, bucket, name };
}

export function parseFileName(uri: string): ObjectName {
  const object = parseName(uri);
  if (!object.name) throw fileError('INVALID_ARGUMENT', uri, 'names a bucket, but no object in it');
  return object;
}

/** What the names of all the objects below a directory start with. It is also the name of its marker. */
export function asPrefix(directory: ObjectName): ObjectName {
  const { name } = directory;
  return { ...directory, name: name === '' || name.endsWith('/') ? name : `${name}/` };
}
