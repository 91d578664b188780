import type { TracegraphError } from '../graph/errors.js';
import type { Cell } from './frames.js';

/** For each variable, when the last call that has claimed it will be done with it. */
const claims = new WeakMap<Cell, Promise<void>>();

export interface Claim {
  /** Settles when the earlier calls are done with these variables. There is none if they already are. */
  readonly turn: Promise<unknown> | undefined;
  release(): void;
}

/** Takes the next place in line for each of the variables. */
export function claim(cells: readonly Cell[]): Claim {
  const earlier = cells.flatMap((cell) => claims.get(cell) ?? []);
  let finish = (): void => undefined;
  const done = new Promise<void>((resolve) => (finish = resolve));
  for (const cell of cells) claims.set(cell, done);
  return {
    turn: earlier.length > 0 ? Promise.all(earlier) : undefined,
    release() {
      for (const cell of cells) if (claims.get(cell) === done) claims.delete(cell);
      finish();
    },
  };
}

/** Runs async calls one at a time, in the order in which they were made, until one fails. */
export class OrderedExecutor {
  readonly #limit: number;
  /** The calls in flight, oldest first. Each settles when it has ended, however it did. */
  readonly #inFlight = new Set<Promise<void>>();
  #last: Promise<void> | undefined;
  #error: TracegraphError | undefined;
  /** Outlasts `clearError`, so that each call that was pending at a failure is dropped. */
  #latestFailure: TracegraphError | undefined;

  /** @internal */
  constructor(limit: number) {
    this.#limit = limit || Number.POSITIVE_INFINITY;
  }

  /** The failure that stopped it, until that is cleared. */
  get error(): TracegraphError | undefined {
    return this.#error;
  }

  /** How many calls have been made and have not ended. */
  get pending(): number {
    return this.#inFlight.size;
  }

  /** Waits until fewer calls than the limit are in flight. A producer awaits it before each call. */
  async ready(): Promise<void> {
    while (this.#inFlight.size >= this.#limit) await this.#inFlight.values().next().value;
    if (this.#error) throw this.#error;
  }

  /** Waits for all the calls made so far, and throws the failure if there was one. */
  async drain(): Promise<void> {
    await this.#last;
    if (this.#error) throw this.#error;
  }

  /** Lets it take calls again. */
  clearError(): void {
    this.#error = undefined;
  }

  /** @internal Runs `task` in its turn, or else `drop`. */
  submit<T>(task: () => Promise<T>, drop: () => void): Promise<T> {
    const [before, refusal] = [this.#latestFailure, this.#error];
    const attempt = async (): Promise<T> => {
      const failure = this.#latestFailure === before ? refusal : this.#latestFailure;
      if (failure) {
        drop();
        throw failure.within('the executor stopped at an earlier failure');
      }
      try {
        return await task();
      } catch (error) {
        this.#error = this.#latestFailure = error as TracegraphError;
        throw error;
      }
    };
    const result = this.#inFlight.size > 0 ? (this.#last as Promise<void>).then(attempt) : attempt();
    const forget = (): void => void this.#inFlight.delete(ended);
    const ended: Promise<void> = result.then(forget, forget);
    this.#inFlight.add(ended);
    this.#last = ended;
    return result;
  }
}
