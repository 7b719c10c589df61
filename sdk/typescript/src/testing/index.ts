/** Tests an agent without a platform, either in process or over HTTP. */

export { type ContractOptions, type ContractResult, ContractTestSuite } from './contract.js';
export { MockPlatform, type PendingSurface, RunFailedError } from './mock-platform.js';
export type { RecordedCall, ToolHandler, ToolOptions } from './mock-tools.js';
