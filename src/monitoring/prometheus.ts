import type * as PromClient from 'prom-client';
import { requirePeer } from '../graph/peers.js';
import type { Distribution } from './cells.js';
import { type MetricData, read } from './metrics.js';

type Labels = Readonly<Record<string, string | number>>;

interface Series {
  readonly metricName?: string;
  readonly labels: Labels;
  readonly value: number;
}

/** Every metric in Prometheus's text format, to serve as `text/plain; version=0.0.4`. It needs `prom-client`. */
export async function prometheus(): Promise<string> {
  const registry = new (requirePeer<typeof PromClient>('prom-client', 'exporting metrics').Registry)();
  for (const data of read()) {
    const type = data.kind === 'sampler' ? 'histogram' : data.kind;
    const family = { name: data.name, help: data.description, type, values: seriesOf(data) };
    // A histogram of prom-client's cannot be given finished counts, but a registry asks a metric for nothing but these.
    registry.registerMetric({ name: data.name, get: () => family } as unknown as PromClient.Metric);
  }
  return registry.metrics();
}

function seriesOf({ name, cells }: MetricData): Series[] {
  return cells.flatMap(({ labels, value }): Series[] => {
    if (typeof value === 'object') return histogramSeries(name, labels, value);
    return [typeof value === 'string' ? { labels: { ...labels, value }, value: 1 } : { labels, value: Number(value) }];
  });
}

/** Prometheus's buckets are cumulative, and include their upper limit. */
function histogramSeries(name: string, labels: Labels, { buckets, count, sum }: Distribution): Series[] {
  let below = 0;
  const cumulative = buckets.map(({ limit, count }, i) => {
    const next = buckets[i + 1];
    below += count;
    const le = next ? limit : '+Inf';
    return { metricName: `${name}_bucket`, labels: { ...labels, le }, value: below + (next?.onLowerLimit ?? 0) };
  });
  return [
    ...cumulative,
    { metricName: `${name}_sum`, labels, value: sum },
    { metricName: `${name}_count`, labels, value: count },
  ];
}
