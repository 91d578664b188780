import { createRequire } from 'node:module';
import { TracegraphError } from './errors.js';

const require = createRequire(import.meta.url);

/** Loads an optional peer dependency, which only those who use `feature` install. */
export function requirePeer<T>(name: string, feature: string): T {
  try {
    return require(name);
  } catch (cause) {
    const range = require('tracegraph/package.json').peerDependencies[name];
    throw new TracegraphError(
      'FAILED_PRECONDITION',
      `${feature} needs the package ${name}, which could not be loaded`,
      {
        hint: `run: npm install "${name}@${range}"`,
        cause,
      },
    );
  }
}
