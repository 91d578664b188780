export { attr } from '../../graph/attrs.js';
export { defineKernel, type PluginKernel } from './kernels.js';
export { defineOp, type PluginOp } from './ops.js';
export type { PluginPass } from './passes.js';
export { type GraphProperties, type NodeView, rewrite } from './rewrite.js';
export { type Plugin, type UseOptions, use } from './use.js';
