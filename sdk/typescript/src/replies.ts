/** Short ways to write an `AgentTurnResponse`. */

import type { AgentMessage, AgentTurnResponse, Role, ToolCall } from './turns.js';
import { type JsonObject, newId } from './wire.js';

export type Said = AgentMessage | string | readonly (AgentMessage | string)[];
export type Extras = Pick<AgentTurnResponse, 'statePatch' | 'tokenUsage'>;

export function msg(role: Role, content: string): AgentMessage {
  return { role, content };
}

export function toolCall(name: string, args: JsonObject = {}, id = newId()): ToolCall {
  return { id, name, arguments: args };
}

/** Ends the run. The next gets the state that this one began with, and this `statePatch`. */
export function done(said: Said = [], extras: Extras = {}): AgentTurnResponse {
  return { messages: asMessages(said), nextAction: 'done', ...extras };
}

/** The platform runs the calls side by side. The next turn has their `toolResults`. */
export function requestTools(
  said: Said,
  toolCalls: ToolCall[],
  extras: Extras = {},
): AgentTurnResponse {
  return { messages: asMessages(said), toolCalls, nextAction: 'await_tool_results', ...extras };
}

/** Asks a person what the `hitl_*` keys describe. The next turn has `hitl_response`. */
export function awaitApproval(said: Said = [], extras: Extras = {}): AgentTurnResponse {
  return { messages: asMessages(said), nextAction: 'await_approval', ...extras };
}

function asMessages(said: Said): AgentMessage[] {
  return [said]
    .flat()
    .filter(Boolean)
    .map((each) => (typeof each === 'string' ? msg('assistant', each) : each));
}
