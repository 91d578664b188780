import { invalid } from '../graph/errors.js';

/** A count that starts at 0 and never falls. */
export class CounterCell {
  #value = 0;

  get value(): number {
    return this.#value;
  }

  increment(step = 1): void {
    if (!Number.isSafeInteger(step) || step < 0) throw invalid(`a counter takes whole steps of 0 or more, not ${step}`);
    this.#value += step;
  }
}

export type GaugeValue = number | string | boolean;

/** The last value that was set. */
export class GaugeCell<T extends GaugeValue> {
  #value: T;

  /** @internal */
  constructor(initial: T) {
    this.#value = initial;
  }

  get value(): T {
    return this.#value;
  }

  set(value: T): void {
    if (typeof value !== typeof this.#value) throw invalid(`this gauge holds a ${typeof this.#value}, not ${value}`);
    this.#value = value;
  }
}

export interface Bucket {
  /** The bucket holds the samples below this, from the limit before it up. The last is the largest double. */
  readonly limit: number;
  readonly count: number;
  /** How many of them equal the limit before it. Prometheus counts those in the bucket before. */
  readonly onLowerLimit: number;
}

export interface Distribution {
  readonly count: number;
  readonly sum: number;
  readonly sumOfSquares: number;
  /** With no samples, the largest double. */
  readonly min: number;
  /** With no samples, the negative of the largest double. */
  readonly max: number;
  readonly buckets: readonly Bucket[];
}

/** A histogram of samples. */
export class SamplerCell {
  readonly #limits: Float64Array;
  readonly #counts: Float64Array;
  readonly #onLowerLimit: Float64Array;
  readonly #totals = { count: 0, sum: 0, sumOfSquares: 0, min: Number.MAX_VALUE, max: -Number.MAX_VALUE };

  /** @internal */
  constructor(limits: readonly number[]) {
    this.#limits = Float64Array.from([...limits, Number.MAX_VALUE]);
    this.#counts = new Float64Array(limits.length + 1);
    this.#onLowerLimit = new Float64Array(limits.length + 1);
  }

  get value(): Distribution {
    const bucket = (limit: number, i: number) => ({
      limit,
      count: this.#counts[i],
      onLowerLimit: this.#onLowerLimit[i],
    });
    return { ...this.#totals, buckets: Array.from(this.#limits, bucket) };
  }

  add(sample: number): void {
    if (!Number.isFinite(sample)) throw invalid(`a sample must be a finite number, not ${sample}`);
    const limits = this.#limits;
    const totals = this.#totals;
    let bucket = 0;
    while (bucket < limits.length - 1 && sample >= limits[bucket]) bucket++;
    this.#counts[bucket]++;
    if (bucket > 0 && sample === limits[bucket - 1]) this.#onLowerLimit[bucket]++;
    totals.count++;
    totals.sum += sample;
    totals.sumOfSquares += sample * sample;
    if (sample < totals.min) totals.min = sample;
    if (sample > totals.max) totals.max = sample;
  }
}
