/** The TypeScript SDK of Agentic Orchestrator. */

export { z } from 'zod';

export { AgenticAgent } from './agent.js';
export { CallClient, type CallClientOptions } from './calls/client.js';
export { callContext, type CallOptions } from './calls/context.js';
export { declarationOf, governed, type GovernedOptions } from './calls/governed.js';
export type { Call } from './calls/open-call.js';
export { registerFunctions, type RegisterOptions, type Registration } from './calls/register.js';
export type { FunctionDeclaration, InputSchema, ToolSettings } from './calls/schemas.js';
export { artifactPart, type UploadOptions } from './client/artifacts.js';
export type { ClientOptions, Params, RequestOptions } from './client/connection.js';
export { type Grant, PlatformClient, type Resource } from './client/platform-client.js';
export type * from './client/results.js';
export type { MessageInput, RunEvent, RunOptions } from './client/runs.js';
export type * from './declarations.js';
export {
  AgentError,
  ApiError,
  AuthenticationError,
  CallError,
  CallFailedError,
  CallPendingError,
  CallRefusedError,
  ConflictError,
  ForbiddenError,
  InvalidRequestError,
  NotFoundError,
  PlatformError,
  ResultUnavailableError,
  RunFailedError,
  ToolError,
  UnreachableError,
  UnreportedError,
} from './errors.js';
export { type MCPClientOptions, PlatformMCPClient } from './mcp-client.js';
export * from './replies.js';
export type { AttachOptions, RunInput } from './runner/attached-runs.js';
export { embedded as agntz, embedded, type EmbeddedOptions } from './runner/embedded.js';
export type { RunnerEvent, RunResult, StreamEvent } from './runner/events.js';
export { type RunFilter, Runner, type RunnerOptions, type RunRecord } from './runner/runner.js';
export { type ClientToolHandler, type LocalTool, tool, type ToolContext } from './runner/tools.js';
export { createServer, serve, type ServerOptions } from './server/app.js';
export { TrustedPlatform } from './server/callers.js';
export type { Envelope, Field, Fields, Option } from './surfaces/a2ui.js';
export * from './surfaces/questions.js';
export {
  buildA2UIFromHITL,
  buildApprovalSurface,
  buildDeleteSurface,
  buildParameterEditorSurface,
  buildPlanSelectorSurface,
  buildUserInputSurface,
} from './surfaces/builders.js';
export type {
  AgentMessage,
  AgentTurnRequest,
  AgentTurnResponse,
  HitlResponse,
  NextAction,
  Role,
  Skill,
  TokenUsage,
  Tool,
  ToolCall,
  ToolResult,
} from './turns.js';
export type { JsonObject } from './wire.js';
