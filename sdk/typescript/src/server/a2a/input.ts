/** Parses an A2A message of either version into the start or the next step of a conversation. */

import { z } from 'zod';

import { asAnswer, Conversation } from '../../conversation.js';
import { msg } from '../../replies.js';
import { type AgentMessage, ROLES } from '../../turns.js';
import { GOVERNANCE, isObject, type JsonObject, jsonObject, tryParseJson } from '../../wire.js';
import { skills } from '../agui-input.js';

/** JSON is sent as text, because A2A turns numbers into doubles. */
const json = z
  .string()
  .transform(tryParseJson)
  .refine((value) => value !== undefined, 'expected JSON');

const calls = z.array(z.object({ id: z.string(), name: z.string(), arguments: jsonObject }));

const continuation = z.object({
  messages: z.array(
    z.object({
      role: z.enum(ROLES),
      content: z.string(),
      toolCalls: calls.optional(),
      toolCallId: z.string().optional(),
    }),
  ),
  state: jsonObject,
  initialState: jsonObject.default(() => ({})),
  turnNumber: z.int(),
  calls,
});

const governance = z.object({
  mcpUrl: z.string().nullish(),
  sessionId: z.string().nullish(),
  skills: skills.default(() => []),
  state: json.optional(),
  hitlResponse: json.nullish(),
  continuation: json.pipe(continuation).nullish(),
});

const part = z
  .object({ text: z.string().optional(), data: z.unknown().optional() })
  .refine((it) => (it.text ?? it.data) !== undefined, 'this agent reads text and data, no files');

export const message = z
  .object({
    messageId: z.string().min(1),
    taskId: z.string().nullish(),
    contextId: z.string().nullish(),
    parts: z.array(part).min(1),
    metadata: z.object({ [GOVERNANCE]: governance.nullish() }).nullish(),
  })
  .transform(({ metadata, ...rest }) => ({
    ...rest,
    governance: metadata?.[GOVERNANCE] ?? governance.parse({}),
  }));

export type IncomingMessage = z.infer<typeof message>;

export function opening(said: IncomingMessage, before = new Conversation()): Conversation {
  const { state = before.state } = said.governance;
  const messages = [...before.messages, partAsText(said)];
  return new Conversation({ messages, state: isObject(state) ? state : {} });
}

export function resuming(
  said: IncomingMessage,
  paused: z.infer<typeof continuation>,
): Conversation {
  const conversation = new Conversation({ ...paused, messages: [...paused.messages] });
  const { hitlResponse } = said.governance;
  if (paused.calls.length && !hitlResponse) return conversation; // There is no new message.
  const words = partAsText(said);
  const action = said.parts.map(actionIn).find(Boolean);
  conversation.messages.push(words);
  conversation.answer = asAnswer(hitlResponse ?? action ?? words.content);
  return conversation;
}

function partAsText({ parts }: IncomingMessage): AgentMessage {
  const lines = parts.filter((it) => !actionIn(it)).map((it) => it.text ?? JSON.stringify(it.data));
  return msg('user', lines.join('\n'));
}

function actionIn({ data }: { data?: unknown }): JsonObject | undefined {
  for (const each of [data].flat()) {
    if (isObject(each) && 'version' in each && isObject(each.action)) {
      return { action: { kind: 'event', ...each.action } };
    }
  }
  return undefined;
}
