/** Helpers that build an `AgentTurnResponse`. */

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

/** Ends the run. The next run gets this run's initial state plus this `statePatch`. */
export function done(said: Said = [], extras: Extras = {}): AgentTurnResponse {
  return { messages: asMessages(said), nextAction: 'done', ...extras };
}

/** Asks the orchestrator to run the calls concurrently. The next turn has their `toolResults`. */
export function requestTools(
  said: Said,
  toolCalls: ToolCall[],
  extras: Extras = {},
): AgentTurnResponse {
  return { messages: asMessages(said), toolCalls, nextAction: 'await_tool_results', ...extras };
}

/** Asks a person the question in the `hitl_*` keys. The next turn has `hitl_response`. */
export function awaitApproval(said: Said = [], extras: Extras = {}): AgentTurnResponse {
  return { messages: asMessages(said), nextAction: 'await_approval', ...extras };
}

function asMessages(said: Said): AgentMessage[] {
  return [said]
    .flat()
    .filter(Boolean)
    .map((each) => (typeof each === 'string' ? msg('assistant', each) : each));
}
