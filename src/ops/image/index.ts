export * from './colour.js';
export * from './detections.js';
export * from './resize.js';
export {
  NonMaxSuppression,
  NonMaxSuppressionV2,
  NonMaxSuppressionV3,
  NonMaxSuppressionV4,
  NonMaxSuppressionV5,
  NonMaxSuppressionWithOverlaps,
} from './suppression.js';
export * from './warps.js';
