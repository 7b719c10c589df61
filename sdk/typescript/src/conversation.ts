/** The state of a run between two turns. It travels with each request, so no server stores it. */

import type { ValidResponse } from './responses.js';
import {
  AG_UI_INVOCATION,
  type AgentMessage,
  type AgentTurnRequest,
  HITL_RESPONSE,
  type HitlResponse,
  type ToolCall,
  type ToolResult,
} from './turns.js';
import { isObject, type JsonObject, SUBMIT } from './wire.js';

export class Conversation {
  messages: AgentMessage[] = [];
  state: JsonObject = {};
  /** The state that the run started with. The first turn sets this. */
  initialState: JsonObject = {};
  turnNumber = 0;
  /** The tool calls that have no result yet. */
  calls: ToolCall[] = [];
  results: ToolResult[] = [];
  answer?: HitlResponse;

  constructor(fields: Partial<Conversation> = {}) {
    Object.assign(this, fields);
  }

  context(): AgentTurnRequest['context'] {
    const state = without(this.state, isReserved);
    return structuredClone(this.answer ? { ...state, [HITL_RESPONSE]: this.answer } : state);
  }

  /**
   * Applies a response to the conversation. Patches merge within a run, and `hitl_*` keys last one
   * turn. The next run gets this run's initial state plus the last patch, so intermediate values
   * such as a phase do not carry over.
   */
  add({ messages, toolCalls, nextAction, statePatch }: ValidResponse): void {
    if (this.turnNumber === 0) this.initialState = without(this.state, isHint);
    const state =
      nextAction === 'done'
        ? without({ ...this.initialState, ...statePatch }, isHint)
        : { ...without(this.state, isHint), ...statePatch };
    this.state = without(state, isReserved);
    const added = [...messages];
    if (toolCalls.length) added.push({ role: 'assistant', content: '', ...added.pop(), toolCalls });
    this.messages = [...this.messages, ...added];
    this.turnNumber += 1;
    this.calls = toolCalls;
    this.results = [];
    this.answer = undefined;
  }

  settle(results: ToolResult[]): void {
    for (const { output, parts, toolCallId } of results) {
      this.messages.push({ role: 'tool', content: output, toolCallId, ...(parts && { parts }) });
    }
    this.calls = [];
    this.results = results;
  }
}

/** Wraps a bare payload as an action, because other clients may send only the submitted values. */
export function asAnswer(given: unknown): HitlResponse {
  if (isObject(given) && isObject(given.action)) {
    return { ...given, action: { name: SUBMIT, context: {}, ...given.action } };
  }
  const context = isObject(given) ? given : { value: given ?? null };
  return { action: { kind: 'event', name: SUBMIT, context } };
}

// The caller chooses a run's initial state, and must not be able to forge an answer with it.
const isReserved = (key: string) => key === HITL_RESPONSE || key === AG_UI_INVOCATION;
const isHint = (key: string) => key.startsWith('hitl_');

function without(state: JsonObject, isLeftOut: (key: string) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(state).filter(([key]) => !isLeftOut(key)));
}
