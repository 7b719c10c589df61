/** Translates a run's AG-UI events to those that agntz's programs expect. */

import type { Run } from '../client/results.js';
import type { RunEvent } from '../client/runs.js';
import { isObject, tryParseJson } from '../wire.js';

export interface RunResult {
  /** The reply, or the structured output of an agent that has one. */
  output: unknown;
  status: 'completed';
  runId: string;
  sessionId: string;
  traceId: string;
  usage: Run['usage'];
  replies: Reply[];
}

/** An interim message, from an agent that has `reply`. */
export interface Reply {
  text: string;
  ts: string;
  runId: string;
  sessionId: string;
}

export interface ToolCallRecord {
  id: string;
  name: string;
  input: unknown;
  /** The text that the model reads. */
  output: unknown;
  error?: string;
}

export type ProgressEvent =
  | { type: 'text-delta'; text: string }
  | { type: 'tool-call-start'; toolCall: { id: string; name: string } }
  | { type: 'tool-call-end'; toolCall: ToolCallRecord }
  | ({ type: 'reply' } & Reply);

/** What `onEvent` gets. */
export type RunnerEvent = ProgressEvent | { type: 'done'; result: RunResult };

/** What `agents.stream` yields. */
export type StreamEvent =
  | { type: 'start'; agentId: string; runId: string; sessionId: string; traceId: string }
  | ProgressEvent
  | ({ type: 'complete' } & RunResult)
  | { type: 'error'; error: string };

export class EventTranslator {
  readonly replies: Reply[] = [];
  readonly #calls = new Map<string, { name: string; arguments: string }>();
  /** The text so far of each interim message that is open. */
  readonly #interim = new Map<unknown, string>();

  constructor(private readonly run: Run) {}

  translate(event: RunEvent): ProgressEvent | undefined {
    const { messageId, metadata } = event;
    const [id, delta] = [String(event.toolCallId), String(event.delta)];
    const [call, interim] = [this.#calls.get(id), this.#interim.get(messageId)];
    switch (event.type) {
      case 'TEXT_MESSAGE_START':
        if (isObject(metadata) && metadata.interim) this.#interim.set(messageId, '');
        return;
      case 'TEXT_MESSAGE_CONTENT':
        if (interim === undefined) return { type: 'text-delta', text: delta };
        this.#interim.set(messageId, interim + delta);
        return;
      case 'TEXT_MESSAGE_END': {
        if (interim === undefined) return;
        this.#interim.delete(messageId);
        const { id: runId, sessionId } = this.run;
        const reply = { text: interim, ts: new Date().toISOString(), runId, sessionId };
        this.replies.push(reply);
        return { type: 'reply', ...reply };
      }
      case 'TOOL_CALL_START': {
        const name = String(event.toolCallName);
        this.#calls.set(id, { name, arguments: '' });
        return { type: 'tool-call-start', toolCall: { id, name } };
      }
      case 'TOOL_CALL_ARGS':
        if (call) call.arguments += delta;
        return;
      case 'TOOL_CALL_RESULT': {
        if (!call) return;
        this.#calls.delete(id);
        const error = isObject(metadata) && metadata.error;
        const toolCall: ToolCallRecord = {
          id,
          name: call.name,
          input: tryParseJson(call.arguments),
          output: event.content,
          ...(typeof error === 'string' && { error }),
        };
        return { type: 'tool-call-end', toolCall };
      }
      default:
        return;
    }
  }
}
