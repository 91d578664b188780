export type { Bucket, CounterCell, Distribution, GaugeCell, GaugeValue, SamplerCell } from './cells.js';
export type { Buckets, Metric, MetricData, MetricOptions } from './metrics.js';
export { counter, gauge, read, sampler } from './metrics.js';
export { prometheus } from './prometheus.js';
