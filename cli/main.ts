#!/usr/bin/env node
import { setImmediate as nextTurn } from 'node:timers/promises';
import { CommanderError } from 'commander';
import { describeFailure, exitCodeOf, Failure } from './failures.js';
import { parseArguments } from './program.js';
import { claimOutput, flush, note, styled, warn } from './terminal.js';

/** Ends the process even if the user's module has left a timer or a server running. */
async function exit(code: number): Promise<void> {
  // Warnings are delivered a tick after they are raised.
  await nextTurn();
  await flush();
  process.exit(code);
}

function fail(error: unknown): Promise<void> {
  // Commander has printed its own message, or the help that was asked for.
  if (!(error instanceof CommanderError)) note(styled('error:', 'red'), ' ', describeFailure(error));
  return exit(exitCodeOf(error));
}

claimOutput();
process.removeAllListeners('warning').on('warning', ({ message }) => warn(message));
process.on('uncaughtException', fail);
process.once('beforeExit', () => fail(new Failure('a module awaits something that will never happen')));

// The job runs after parsing has returned, so that no frame of the parser is taken for the user's line.
Promise.resolve(process.argv)
  .then(parseArguments)
  .then((job) => job())
  .then(() => exit(0), fail);
