/** The shapes of the API's answers. A newer server may add keys. */

import type { JsonObject } from '../wire.js';

export type RunStatus =
  'queued' | 'running' | 'awaiting_input' | 'paused' | 'completed' | 'failed' | 'cancelled';
export type SurfaceStatus = 'pending' | 'resolved' | 'expired' | 'cancelled';

/** An AG-UI event. Its `type` decides its other keys. */
export type RunEvent = JsonObject & { type: string };
/** An agent, a tool, a grant or a skill. */
export type Resource = JsonObject & { id: string };

export interface Caller {
  id: string;
  tenantId: string;
  roles: string[];
  groups: string[];
}

export interface Applied {
  changes: {
    resource: string;
    id: string;
    action: 'created' | 'updated' | 'approved' | 'deleted' | 'unchanged';
    /** A new user's token, shown this once. */
    token?: string | null;
  }[];
  warnings: string[];
}

interface Tokens {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
}

export interface Run {
  id: string;
  agentId: string;
  agentVersion: number;
  sessionId: string;
  parentRunId: string | null;
  rootRunId: string;
  chain: string[];
  userId: string;
  status: RunStatus;
  cancelRequested: boolean;
  input: string;
  output: string | null;
  error: { code: string; message: string } | null;
  usage: Tokens & { costUsd: number | null };
  traceId: string;
  createdAt: string;
  finishedAt: string | null;
}

export interface Session {
  id: string;
  agentId: string;
  ownerId: string;
  userId: string;
  title: string;
  runs: number;
  createdAt: string;
}

export interface Message {
  id: string;
  role: string;
  content?: string | JsonObject[];
  toolCalls?: JsonObject[];
  toolCallId?: string;
  error?: string;
  metadata?: JsonObject;
}

export interface Surface {
  id: string;
  runId: string;
  rootRunId: string;
  kind: 'tool_approval' | 'outcome_unknown' | 'elicitation' | 'review' | 'agent';
  status: SurfaceStatus;
  title: string;
  envelopes: JsonObject[];
  toolCall: { name: string; arguments: JsonObject } | null;
  canEdit: boolean;
  canStand: boolean;
  requestedBy: string;
  chain: string[];
  reasons: JsonObject[];
  requirements: JsonObject[];
  votes: { userId: string; decision: string; reason: string | null; at: string }[];
  decision: string | null;
  createdAt: string;
  expiresAt: string;
}

export interface AuditEvent {
  id: string;
  type: string;
  dimension: number;
  runId: string | null;
  actor: string;
  at: string;
  data: JsonObject;
}

export interface Span {
  spanId: string;
  parentSpanId: string | null;
  kind: 'run' | 'segment' | 'tool' | 'wait';
  name: string;
  runId: string;
  startedAt: string;
  endedAt: string | null;
  status: string;
  error: string | null;
  decision: string | null;
  usage: Tokens | null;
  attributes: Record<string, string | number>;
}

export interface Trace {
  traceId: string;
  /** Depth first, from the run's own. */
  spans: Span[];
  truncated: boolean;
}
