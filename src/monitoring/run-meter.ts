import { runSeconds, runs, secondsSince } from './builtin.js';
import type { CounterCell, SamplerCell } from './cells.js';

/** Reading the clock twice costs over 1% of a run that is shorter than this, so only some of those are timed. */
const SHORT_RUN_SECONDS = 1e-4;
const SHORT_RUNS_TIMED_ONE_IN = 64;

/** Counts and times the runs of one executable. */
export class RunMeter {
  readonly #runs: CounterCell;
  readonly #seconds: SamplerCell;
  #runsToSkip = 0;

  constructor(device: string) {
    this.#runs = runs.cell(device);
    this.#seconds = runSeconds.cell(device);
  }

  /** Gives what `stop` takes. */
  start(): number | undefined {
    this.#runs.increment();
    return this.#runsToSkip-- > 0 ? undefined : performance.now();
  }

  stop(start: number | undefined): void {
    if (start === undefined) return;
    const seconds = secondsSince(start);
    this.#seconds.add(seconds);
    this.#runsToSkip = seconds < SHORT_RUN_SECONDS ? SHORT_RUNS_TIMED_ONE_IN - 1 : 0;
  }
}
