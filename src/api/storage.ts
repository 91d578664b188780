import { FileSystems } from '../io/filesystems.js';
import { currentEnvironment } from '../tracing/environment.js';

export type { ByteRange, Chunks, FileStat, FileSystem } from '../io/filesystem.js';

const current = () => currentEnvironment().filesystems.byScheme;

/**
 * Files wherever `load` and `save` find them: local paths, and every URI scheme that has a filesystem.
 * @example if (await files.exists(path)) await files.copy(path, 'gs://models/latest.pb');
 */
export const files: FileSystems = new FileSystems({
  get: (scheme) => current().get(scheme),
  keys: () => current().keys(),
});
