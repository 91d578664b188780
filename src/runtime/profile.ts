import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TracegraphError } from '../graph/errors.js';
import { formatLocation, type Location } from '../graph/location.js';
import type { Device } from './devices.js';
import { Session, type SessionModel, type SessionOptions } from './session.js';

/** One run of one of ONNX Runtime's kernels, as its own profile tells it. */
export interface KernelRun {
  /** ONNX Runtime's name for the kernel, such as `Gemm` or `FusedConv`. */
  readonly kernel: string;
  /** Where it ran, such as `WebGpuExecutionProvider`. */
  readonly provider: string;
  /** Whether it ran on the CPU, although its graph was placed on another device. */
  readonly isFallback: boolean;
  /** The time that the host spent on it. A GPU may finish later. */
  readonly microseconds: number;
  /** The node that it helps to carry out. A kernel that ONNX Runtime added itself has none. */
  readonly node?: { readonly name: string; readonly op: string; readonly location: Location | undefined };
}

interface ProfileEvent {
  readonly cat: string;
  readonly name: string;
  readonly dur: number;
  readonly args: { readonly op_name?: string; readonly provider?: string };
}

/** While there is one, each session that runs on this thread reports to it. */
export const profilers = new Set<(kernels: readonly KernelRun[]) => void>();

const MOST_NODES_NAMED = 8;

/** A session profiles from its start or never, so this runs on one of its own. */
export function profileRun<T>(
  model: SessionModel,
  options: SessionOptions,
  resident: readonly boolean[] | undefined,
  run: (session: Session) => T,
): [T, KernelRun[]] {
  const folder = mkdtempSync(join(tmpdir(), 'tracegraph-profile-'));
  let session: Session | undefined;
  try {
    session = new Session(model, { ...options, profilePrefix: join(folder, 'run') }, resident);
    const result = run(session);
    const events: ProfileEvent[] = JSON.parse(readFileSync(session.endProfiling(), 'utf8'));
    return [result, events.flatMap((event) => toKernelRun(event, model, options.device) ?? [])];
  } finally {
    session?.dispose();
    rmSync(folder, { recursive: true, force: true });
  }
}

function toKernelRun(event: ProfileEvent, { origins }: SessionModel, device: Device): KernelRun | undefined {
  const { op_name: kernel, provider } = event.args ?? {};
  if (event.cat !== 'Node' || !kernel || !provider) return undefined;
  const origin = originNamed(event.name, origins);
  return {
    kernel,
    provider,
    isFallback: device.kind !== 'cpu' && provider === 'CPUExecutionProvider',
    microseconds: event.dur,
    ...(origin && { node: { name: origin.name, op: origin.op, location: origin.location } }),
  };
}

/** The profile adds `_kernel_time` to a node's name, and ONNX Runtime's rewrites add their own words on either side. */
function originNamed<T>(name: string, origins: ReadonlyMap<string, T>): T | undefined {
  const own = name.replace(/^fused /, '');
  const ends = [...own.matchAll(/[_/]/g)].map(({ index }) => index);
  return ends.map((end) => origins.get(own.slice(0, end))).findLast(Boolean);
}

export function fallbackError(device: Device, kernels: readonly KernelRun[]): TracegraphError {
  const fallen = kernels.filter(({ isFallback }) => isFallback);
  const describe = ({ kernel, node }: KernelRun): string =>
    node ? `${node.op}${node.location ? ` at ${formatLocation(node.location)}` : ''}` : kernel;
  const names = [...new Set(fallen.map(describe))];
  const more = names.length > MOST_NODES_NAMED ? ` and ${names.length - MOST_NODES_NAMED} more` : '';
  const subject = names.slice(0, MOST_NODES_NAMED).join(', ') || 'a node in a branch that this call does not take';
  return new TracegraphError('UNIMPLEMENTED', `${device.name} has no kernel for ${subject}${more}`, {
    at: fallen.find(({ node }) => node?.location)?.node?.location,
    hint: 'float32 and int32 have the most kernels; without { strict: true }, such nodes run on the CPU',
  });
}
