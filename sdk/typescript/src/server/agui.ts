/** Runs one turn of an agent and streams it as AG-UI events. */

import type { AgenticAgent } from '../agent.js';
import { publicError } from '../errors.js';
import { type MessageSink, Exchange } from '../exchange.js';
import type { ValidResponse } from '../responses.js';
import { questionOf } from '../surfaces/builders.js';
import { GOVERNANCE, type JsonObject, newId } from '../wire.js';
import { conversationOf, pageContextOf, PROGRESS, type RunInput } from './agui-input.js';
import type { Producer, Send } from './events.js';

/** Returns the turn's event producer. Throws immediately if the input is invalid. */
export function turn(agent: AgenticAgent, given: RunInput, userId?: string): Producer {
  const conversation = conversationOf(given);
  const run = { threadId: given.threadId, runId: given.runId };
  return async (send, signal) => {
    const exchange = new Exchange(conversation, texts(send), {
      sessionId: given.threadId,
      tools: given.tools ?? [],
      skills: given.forwardedProps?.skills ?? [],
      pageContext: pageContextOf(given),
      userId,
      signal,
      overAgUi: true,
    });
    send({ type: 'RUN_STARTED', ...run, protocolVersion: '1.0' });
    try {
      const response = await exchange.ask((request) => agent.onA2aMessage(request));
      for (const event of [...closing(exchange, response, run)]) send(event);
    } catch (error) {
      send({ type: 'RUN_ERROR', message: publicError(error).message, code: 'agent_error' });
    }
  };
}

function texts(send: Send): MessageSink {
  let open: string | undefined;
  return {
    text(messageId, delta) {
      if (open !== messageId) send({ type: 'TEXT_MESSAGE_START', messageId, role: 'assistant' });
      open = messageId;
      send({ type: 'TEXT_MESSAGE_CONTENT', messageId, delta });
    },
    end: (messageId) => send({ type: 'TEXT_MESSAGE_END', messageId }),
  };
}

function* closing(
  exchange: Exchange,
  response: ValidResponse,
  run: JsonObject,
): Generator<JsonObject> {
  const parentMessageId = exchange.lastMessageId ?? newId();
  for (const { id: toolCallId, name, arguments: args } of response.toolCalls) {
    yield { type: 'TOOL_CALL_START', toolCallId, toolCallName: name, parentMessageId };
    yield { type: 'TOOL_CALL_ARGS', toolCallId, delta: JSON.stringify(args) };
    yield { type: 'TOOL_CALL_END', toolCallId };
  }

  const callIds = response.toolCalls.map(({ id }) => id);
  const { state, initialState, turnNumber } = exchange.conversation;
  const initial = Object.keys(initialState).length && { initialState };
  const progress = response.nextAction !== 'done' && {
    [PROGRESS]: { turnNumber, callIds, ...initial },
  };
  yield { type: 'STATE_SNAPSHOT', snapshot: { ...state, ...progress } };

  const { usage } = exchange;
  const finished = { type: 'RUN_FINISHED', ...run, ...(usage.length && { usage }) };
  if (response.nextAction !== 'await_approval') {
    const pending = callIds.length && { pendingToolCallIds: callIds };
    yield { ...finished, outcome: { type: 'success', ...pending } };
    return;
  }
  const { prompt, envelopes } = questionOf(response);
  for (const value of envelopes) yield { type: 'CUSTOM', name: 'a2ui', value };
  const interrupts = [{ id: newId(), reason: 'input_required', message: prompt }];
  yield {
    ...finished,
    outcome: { type: 'interrupt', interrupts },
    metadata: { [GOVERNANCE]: { nextAction: 'await_approval' } },
  };
}
