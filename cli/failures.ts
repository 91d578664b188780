import { CommanderError } from 'commander';

/** A failure that the command line finds by itself. It reads like one of the library's. */
export class Failure extends Error {
  constructor(reason: string, hint?: string) {
    super(hint ? `${reason}\n  hint: ${hint}` : reason);
  }
}

/** The arguments make no sense together. */
export class UsageError extends Failure {}

/** By name, because `--help` must not wait for the library to load. */
export function isExplained(error: unknown): error is Error {
  return error instanceof Failure || (error instanceof Error && error.name === 'TracegraphError');
}

/** Only a failure that nobody foresaw keeps its stack. */
export function describeFailure(error: unknown): string {
  return isExplained(error) ? error.message : String(Object(error).stack ?? error);
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
  return error instanceof UsageError ? 2 : 1;
}
