/** The request and response types of `onTurn`. */

import type { JsonObject } from './wire.js';

export const ROLES = ['system', 'developer', 'user', 'assistant', 'tool'] as const;
export const HITL_RESPONSE = 'hitl_response';
export const AG_UI_INVOCATION = '_ag_ui_invocation';

export type Role = (typeof ROLES)[number];
export type NextAction = 'done' | 'await_tool_results' | 'await_approval';

export interface ToolCall {
  id: string;
  name: string;
  arguments: JsonObject;
}

export interface ToolResult {
  toolCallId: string;
  name: string;
  output: string;
  /** The AG-UI content parts, if the result holds more than text. */
  parts?: JsonObject[];
  structured?: unknown;
  /** The code of a failed call, such as `denied` or `rejected`. `output` then says why. */
  error?: string;
}

export interface AgentMessage {
  role: Role;
  content: string;
  /** The AG-UI content parts, if the message holds more than text. */
  parts?: JsonObject[];
  toolCalls?: ToolCall[];
  toolCallId?: string;
}

/** A tool that the agent may call. */
export interface Tool {
  name: string;
  description: string;
  parameters: JsonObject;
}

export interface Skill {
  name: string;
  version: number;
  instructions: string;
}

/** Something that the user's page tells the agent, such as the record that is open. */
export interface ContextEntry {
  description: string;
  value?: unknown;
}

export interface TokenUsage {
  inputTokens?: number;
  outputTokens?: number;
  totalTokens?: number;
  provider?: string;
  model?: string;
}

/** A person's answer. `action.context` holds what the surface's button submits. */
export interface HitlResponse {
  action: { kind?: string; name: string; surfaceId?: string; context: JsonObject };
  dataModel?: JsonObject | null;
  respondedBy?: string;
  respondedAt?: string;
}

export interface AgentTurnRequest {
  /** The whole conversation so far. The orchestrator keeps it. */
  messages: AgentMessage[];
  /** The turn's number, which counts from 0 in each run. */
  turnNumber: number;
  /** One result for each call of the previous turn, in the same order. */
  toolResults: ToolResult[];
  /** The merged state patches so far, and `hitl_response` after a pause. */
  context: JsonObject & { hitl_response?: HitlResponse };
  tools: Tool[];
  skills: Skill[];
  /** The `context` of the AG-UI client that started the run. The user can choose it. */
  pageContext?: ContextEntry[];
  sessionId: string;
  /** The user's id, which is known only if the server verified its caller. */
  userId?: string;
  /** This is aborted when nobody waits for the turn any more. Pass it to your model's client. */
  signal: AbortSignal;
  /** Streams the next piece of the reply. Returning the whole reply later does not repeat it. */
  stream: (text: string) => void;
}

export interface AgentTurnResponse {
  /** Only the messages that this turn adds. */
  messages?: AgentMessage[];
  toolCalls?: ToolCall[];
  nextAction?: NextAction;
  statePatch?: JsonObject;
  tokenUsage?: TokenUsage;
}
