import { FileSystems } from './filesystems.js';
import { gcsFileSystem } from './gcs/filesystem.js';
import { httpFileSystem } from './http.js';
import { localFileSystem } from './local.js';
import { memoryFileSystem } from './memory.js';

const http = httpFileSystem();

export const builtinFileSystems: FileSystems = new FileSystems(
  new Map([
    ['', localFileSystem],
    ['file', localFileSystem],
    ['memory', memoryFileSystem()],
    ['http', http],
    ['https', http],
    ['gs', gcsFileSystem()],
  ]),
);
