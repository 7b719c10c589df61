/** Where a run stands between two turns. It travels with the request: no server keeps one. */

import type { Checked } from './responses.js';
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
  /** What the run began with. Its first turn sets this. */
  initialState: JsonObject = {};
  turnNumber = 0;
  /** Those that have no result yet. */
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
   * Patches merge within a run, and `hitl_*` keys last one turn. The next run gets what this one
   * began with and the last patch, so that a phase set on the way does not reach it.
   */
  add({ messages, toolCalls, nextAction, statePatch }: Checked): void {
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
    for (const { output, toolCallId } of results) {
      this.messages.push({ role: 'tool', content: output, toolCallId });
    }
    this.calls = [];
    this.results = results;
  }
}

/** A client other than the platform may send just what the button submits. */
export function asAnswer(given: unknown): HitlResponse {
  if (isObject(given) && isObject(given.action)) {
    return { ...given, action: { name: SUBMIT, context: {}, ...given.action } };
  }
  const context = isObject(given) ? given : { value: given ?? null };
  return { action: { kind: 'event', name: SUBMIT, context } };
}

// Whoever starts a run chooses its state, and must not be able to put an answer in it.
const isReserved = (key: string) => key === HITL_RESPONSE || key === AG_UI_INVOCATION;
const isHint = (key: string) => key.startsWith('hitl_');

function without(state: JsonObject, isLeftOut: (key: string) => boolean): JsonObject {
  return Object.fromEntries(Object.entries(state).filter(([key]) => !isLeftOut(key)));
}
