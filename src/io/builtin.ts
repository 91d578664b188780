import { FileSystems } from './filesystems.js';
import { localFileSystem } from './local.js';

export const builtinFileSystems: FileSystems = new FileSystems(
  new Map([
    ['', localFileSystem],
    ['file', localFileSystem],
  ]),
);
