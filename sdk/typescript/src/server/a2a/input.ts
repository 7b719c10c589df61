/** Parses an A2A message of either version into the start or the next step of a conversation. */

import { z } from 'zod';

import { asAnswer, Conversation } from '../../conversation.js';
import { msg } from '../../replies.js';
import { type AgentMessage, ROLES } from '../../turns.js';
import {
  filePart,
  GOVERNANCE,
  isObject,
  type JsonObject,
  jsonObject,
  tryParseJson,
} from '../../wire.js';
import { skills, transcript } from '../agui-input.js';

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
      parts: z.array(jsonObject).optional(),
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
  history: json.pipe(transcript).nullish(),
  hitlResponse: json.nullish(),
  continuation: json.pipe(continuation).nullish(),
});

const optionalText = z
  .string()
  .nullish()
  .transform((it) => it ?? undefined);

/** A part in the form of version 1.0. Version 0.3 keeps a file's fields under `file`. */
const part = z
  .object({
    text: optionalText,
    data: z.unknown().optional(),
    raw: optionalText,
    url: optionalText,
    mediaType: optionalText,
    filename: optionalText,
    file: z
      .object({
        bytes: optionalText,
        uri: optionalText,
        mimeType: optionalText,
        name: optionalText,
      })
      .nullish(),
  })
  .transform(({ file, ...rest }) => {
    if (!file) return rest;
    return {
      ...rest,
      raw: file.bytes,
      url: file.uri,
      mediaType: file.mimeType,
      filename: file.name,
    };
  })
  .refine(
    (it) => (it.text ?? it.data ?? it.raw ?? it.url) !== undefined,
    'give each part text, data or a file',
  );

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
  const messages = [...earlier(said, before.messages), userMessage(said)];
  return new Conversation({ messages, state: isObject(state) ? state : {} });
}

export function resuming(
  said: IncomingMessage,
  paused: z.infer<typeof continuation>,
): Conversation {
  const conversation = new Conversation({ ...paused, messages: [...paused.messages] });
  const { hitlResponse } = said.governance;
  if (paused.calls.length && !hitlResponse) return conversation; // There is no new message.
  const words = userMessage(said);
  const action = said.parts.map(actionIn).find(Boolean);
  conversation.messages.push(words);
  conversation.answer = asAnswer(hitlResponse ?? action ?? words.content);
  return conversation;
}

/**
 * Returns the orchestrator's history, unless this process remembers every run in it. Its memory
 * also has the tool calls, but misses runs that failed or went to another replica.
 */
function earlier({ governance }: IncomingMessage, remembered: AgentMessage[]): AgentMessage[] {
  const history = governance.history ?? [];
  const asked = history.filter(({ role }) => role === 'user');
  let known = 0;
  for (const { role, content } of remembered) {
    if (role === 'user' && content === asked[known]?.content) known += 1;
  }
  return remembered.length && known === asked.length ? remembered : history;
}

function userMessage(said: IncomingMessage): AgentMessage {
  const parts = said.parts.filter((it) => !actionIn(it)).map(contentPart);
  const texts = parts.filter(({ type }) => type === 'text').map(({ text }) => text);
  return { ...msg('user', texts.join('\n')), ...(texts.length < parts.length && { parts }) };
}

/** Converts an A2A part to AG-UI's form, so that an agent reads both protocols alike. */
function contentPart(given: z.infer<typeof part>): JsonObject {
  const { text, data, raw, url, mediaType, filename } = given;
  if ((text ?? data) !== undefined) return { type: 'text', text: text ?? JSON.stringify(data) };
  const file = filePart(raw === undefined ? 'url' : 'data', raw ?? url ?? '', mediaType);
  return filename ? { ...file, metadata: { filename } } : file;
}

function actionIn({ data }: { data?: unknown }): JsonObject | undefined {
  for (const each of [data].flat()) {
    if (isObject(each) && 'version' in each && isObject(each.action)) {
      return { action: { kind: 'event', ...each.action } };
    }
  }
  return undefined;
}
