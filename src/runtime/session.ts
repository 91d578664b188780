import { inspect } from 'node:util';
import { type ComputeDType, STORAGE, type TypedArray } from '../graph/dtype.js';
import { TracegraphError } from '../graph/errors.js';
import { Literal } from '../graph/literal.js';
import { type EncodedModel, encodeModel } from '../onnx/encode.js';
import { OnnxGraph, OnnxValue, type Origin } from '../onnx/model.js';
import type { Device } from './devices.js';
import { loadFailure, runFailure } from './failures.js';
import { type OrtSession, type OrtTensor, ort } from './ort.js';

/** Weights of this many bytes are handed over as they are, rather than copied into the model. */
const EXTERNAL_FROM = 2 ** 20;
/** ONNX Runtime's own optimiser takes quadratic time, which past this many nodes outweighs what it saves. */
const MOST_NODES_OPTIMISED = 5000;
/** Only fatal errors are logged: the others are thrown. */
const QUIET = { logSeverityLevel: 4 };

export interface SessionOptions {
  readonly device: Device;
  /** One of many small sessions, which must hold no threads and no memory between runs. */
  readonly light?: boolean;
  /** Has ONNX Runtime write a profile to a file whose path starts with this. */
  readonly profilePrefix?: string;
}

/** One ONNX Runtime session, called synchronously. */
export class Session {
  readonly #session: OrtSession;
  readonly #origins: ReadonlyMap<string, Origin>;
  readonly #inputNames: readonly string[];
  readonly #outputNames: readonly string[];
  readonly #fetches: Record<string, null>;

  constructor(graph: OnnxGraph, options: SessionOptions) {
    this.#inputNames = graph.inputs.map((_, i) => `in${i}`);
    this.#outputNames = graph.outputs.map((_, i) => `out${i}`);
    this.#fetches = Object.fromEntries(this.#outputNames.map((name) => [name, null]));
    const model = encodeModel(
      graph,
      { graph: 'main', inputs: this.#inputNames, outputs: this.#outputNames },
      EXTERNAL_FROM,
    );
    this.#origins = model.origins;
    this.#session = open(model, options);
  }

  run(inputs: readonly Literal[]): Literal[] {
    const feeds: Record<string, OrtTensor> = {};
    for (let i = 0; i < inputs.length; i++) {
      const { dtype, shape, data } = inputs[i];
      feeds[this.#inputNames[i]] = { type: dtype, dims: shape, data, location: 'cpu' };
    }
    let results: Record<string, OrtTensor>;
    try {
      results = this.#session.run(feeds, this.#fetches, QUIET);
    } catch (error) {
      throw runFailure(error, this.#origins);
    }
    return this.#outputNames.map((name) => toLiteral(results[name]));
  }

  /** Stops profiling, and returns the path of ONNX Runtime's JSON file. */
  endProfiling(): string {
    return this.#session.endProfiling();
  }

  dispose(): void {
    this.#session.dispose();
  }
}

function toLiteral({ type, dims, data }: OrtTensor): Literal {
  // Where Node.js has Float16Array, float16 comes back as one.
  const stored: TypedArray =
    type === 'float16' ? new STORAGE.float16(data.buffer as ArrayBuffer, data.byteOffset, data.length) : data;
  return new Literal(type as ComputeDType, dims, stored);
}

function open(
  { bytes, externalData, origins }: EncodedModel,
  { device, light, profilePrefix }: SessionOptions,
): OrtSession {
  const session = new (ort().InferenceSession)();
  const options = {
    ...QUIET,
    executionProviders: device.executionProviders,
    graphOptimizationLevel: origins.size > MOST_NODES_OPTIMISED ? 'disabled' : 'all',
    // Otherwise the threads of a pool spin between runs.
    ...(light
      ? { intraOpNumThreads: 1, enableCpuMemArena: false }
      : { extra: { session: { force_spinning_stop: '1' } } }),
    ...(externalData.length > 0 && { externalData }),
    ...(profilePrefix && { enableProfiling: true, profileFilePrefix: profilePrefix }),
  };
  // Loading is synchronous, but its failure is told only through a promise that has already been rejected.
  const outcome = session.loadModel(bytes.buffer, bytes.byteOffset, bytes.byteLength, options);
  outcome.catch(() => undefined);
  try {
    void session.inputMetadata;
    return session;
  } catch {
    const reason = /<rejected> \[?(?:\w*Error: )?(.*)/.exec(inspect(outcome))?.[1] ?? 'no reason was given';
    throw loadFailure(reason, origins);
  }
}

const working = new WeakSet<Device>();

/** Throws unless a session can be opened on the device. */
export function checkDevice(device: Device): void {
  if (working.has(device)) return;
  ort();
  const value = new OnnxValue({ dtype: 'float32', shape: [1] });
  try {
    new Session(new OnnxGraph([value], [], [value]), { device, light: true }).dispose();
  } catch (cause) {
    throw new TracegraphError('UNAVAILABLE', `the device ${JSON.stringify(device.name)} is not available`, {
      hint: `it needs ${device.needs}`,
      cause,
    });
  }
  working.add(device);
}
