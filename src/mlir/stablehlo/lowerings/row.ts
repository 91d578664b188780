import type { AttrsOf } from '../../../graph/op.js';
import type * as ops from '../../../ops/all.js';
import type { Lowering } from '../builder.js';

/** Rows of the StableHLO table, each typed by the attributes of the op that it is named after. */
export type Lowerings = { readonly [Name in keyof typeof ops]?: Lowering<AttrsOf<(typeof ops)[Name]>> };
