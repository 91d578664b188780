export { type DebugPrintOptions, debugPrint } from './print.js';
export { type ProfileOptions, profile } from './profile.js';
export type { LineProfile, NodeProfile, OpProfile, Profile, ProfileTime } from './report.js';
