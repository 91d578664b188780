import { attr } from '../../graph/attrs.js';
import { invalid } from '../../graph/errors.js';
import { defineOp, noGradient } from '../../graph/op.js';
import { isKnown, mayEqual, mergeDims, unknownDims } from '../../graph/shape.js';
import { requireShape } from '../arrays/extents.js';
import { loop } from '../control/loop.js';
import { clamp } from './images.js';

const COUNT = { type: 'int32', rank: 0, constant: true };
const THRESHOLD = { type: 'float32', rank: 0 };
/** The score of an empty row. It is above the lowest float, with which WebGPU's TopK pads. */
const NONE = -(2 ** 127);

/** Suppresses within each class of each image, then keeps the best detections of each image, padded with zeros. */
export const CombinedNonMaxSuppression = defineOp({
  name: 'CombinedNonMaxSuppression',
  inputs: {
    boxes: { type: 'float32', rank: 4 },
    scores: { type: 'float32', rank: 3 },
    max_output_size_per_class: COUNT,
    max_total_size: COUNT,
    iou_threshold: THRESHOLD,
    score_threshold: THRESHOLD,
  },
  outputs: { nmsed_boxes: 'float32', nmsed_scores: 'float32', nmsed_classes: 'float32', valid_detections: 'int32' },
  attrs: { pad_per_class: attr.bool(false), clip_boxes: attr.bool(true) },
  infer([boxes, scores, ...limits], { pad_per_class }) {
    const [images, count, classes] = scores.shape ?? unknownDims(3);
    requireShape('boxes', boxes, [images, count, null, 4]);
    const [boxImages, , versions] = boxes.shape ?? unknownDims(4);
    if (versions !== 1 && !mayEqual(versions, classes)) throw invalid('there must be one box, or one for each class');
    const [perClass, total] = limits.map((limit) => limit.knownInts?.[0] ?? null);
    if ([perClass, total].some((limit) => isKnown(limit) && limit < 1)) throw invalid('both limits must be positive');
    const isSettled = isKnown(perClass) && isKnown(total) && isKnown(classes);
    const kept = !pad_per_class ? total : isSettled ? Math.min(total, perClass * classes) : null;
    const shape = [mergeDims(images, boxImages), kept];
    return [{ shape: [...shape, 4] }, { shape }, { shape }, { shape: shape.slice(0, 1) }];
  },
  expand(b, [boxes, scores, perClassLimit, totalLimit, ...thresholds], { pad_per_class, clip_boxes }) {
    const { sizes } = b;
    const [images, count, classes] = sizes.of(scores);
    const [perClass, total] = [perClassLimit, totalLimit].flatMap((limit) => sizes.unpack(limit));
    const lists = sizes.mul(images, classes);
    const eachClass = b.broadcastTo(b.transpose(boxes, [0, 2, 1, 3]), [images, classes, count, 4]);
    // A row holds a box, its class and its score.
    const [rows] = loop(b, {
      carried: [],
      scanned: [
        b.reshape(eachClass, [lists, count, 4]),
        b.reshape(b.transpose(scores, [0, 2, 1]), [lists, count]),
        b.cast(b.floorMod(b.range(0, lists), classes), 'float32'),
      ],
      body(b, _, [corners, values, label]) {
        const chosen = b.op('NonMaxSuppressionV3', [corners, values, perClass, ...thresholds]);
        const labels = b.broadcastLike(label, chosen);
        const found = b.concat([b.gather(corners, chosen), b.stack([labels, b.gather(values, chosen)], 1)], 1);
        const padded = b.op('PadV2', [
          found,
          [
            [0, b.sub(perClass, b.op('Size', [chosen]))],
            [0, 0],
          ],
          NONE,
        ]);
        return [b.reshape(padded, [perClass, 6])];
      },
    });
    const all = sizes.mul(classes, perClass);
    const kept = pad_per_class ? sizes.min(total, all) : total;
    const spare = [
      [0, 0],
      [0, sizes.max(sizes.sub(kept, all), 0)],
      [0, 0],
    ];
    const detections = b.op('PadV2', [b.reshape(rows, [images, all, 6]), spare, NONE]);
    const [best, order] = b.execute('TopKV2', [b.gather(detections, 5, 2), kept]);
    const isReal = b.greater(best, NONE);
    const sorted = b.select(b.expandDims(isReal, 2), b.op('GatherV2', [detections, order, 1], { batch_dims: 1 }), 0);
    const corners = b.sliceAxis(sorted, 2, 0, 4);
    return [
      clip_boxes ? clamp(b, corners, 0, 1) : corners,
      b.gather(sorted, 5, 2),
      b.gather(sorted, 4, 2),
      b.sum(b.cast(isReal, 'int32'), [1]),
    ];
  },
  vjp: noGradient,
  ragged: true,
});
