// A plugin in a package of its own. Install it beside tracegraph, then pass it to use(), or:
//   npx tracegraph ops RoundThrough --plugin tracegraph-example-plugin
import { attr, defineOp, div, files, mul, rewrite, round } from 'tracegraph';

/** Rounds to a multiple of `step`, but lets gradients through unchanged, as training for quantisation needs. */
const RoundThrough = defineOp({
  name: 'RoundThrough',
  inputs: { x: 'T' },
  outputs: { y: 'T' },
  attrs: { step: attr.float(1) },
  expand: ([x], { step }) => mul(round(div(x, step)), step),
  vjp: (_, [dy]) => [dy],
});

/** What has been rounded needs no second rounding to the same step. */
const roundOnce = {
  name: 'round-once',
  run: (graph) =>
    rewrite(graph, ({ op, inputs: [x], attrs }, { producer }) => {
      const before = op === RoundThrough.name ? producer(x) : undefined;
      return before?.op === op && before.attrs.step === attrs.step ? x : undefined;
    }),
};

/** `models://a/b.pb` is that file below $MODELS_DIR. `join` refuses a name that leads out of the folder. */
const locate = (uri) => files.join(process.env.MODELS_DIR ?? 'models', uri.slice('models://'.length));

// Copying, renaming, globbing and deleting a tree are derived from these.
const models = {
  stat: (uri) => files.stat(locate(uri)),
  list: (uri) => files.list(locate(uri)),
  write: (uri, chunks) => files.write(locate(uri), chunks),
  createDirectory: (uri) => files.createDirectory(locate(uri)),
  deleteFile: (uri) => files.deleteFile(locate(uri)),
  deleteDirectory: (uri) => files.deleteDirectory(locate(uri)),
  async read(uri, range) {
    const { size } = await files.stat(locate(uri));
    const length = range && Math.max(0, Math.min(range.length, size - range.offset));
    return files.read(locate(uri), range && { offset: range.offset, length });
  },
};

export default { name: 'example', apiVersion: 1, ops: [RoundThrough], passes: [roundOnce], filesystems: { models } };
