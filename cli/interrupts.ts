import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const exitOn = (signal: NodeJS.Signals): never => process.exit(128 + constants.signals[signal]);

/**
 * Makes Ctrl-C an orderly exit while `write` runs, since an exit removes unfinished files. At other times the signal
 * keeps its default, which stops even a native run at once.
 */
export async function writing(write: () => Promise<void>): Promise<void> {
  for (const signal of SIGNALS) process.on(signal, exitOn);
  try {
    await write();
  } finally {
    for (const signal of SIGNALS) process.off(signal, exitOn);
  }
}
