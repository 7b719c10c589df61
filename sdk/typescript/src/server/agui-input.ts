/** Parses an AG-UI RunAgentInput into a conversation. */

import { z } from 'zod';

import { asAnswer, Conversation } from '../conversation.js';
import { errorCode } from '../mcp-client.js';
import {
  type AgentMessage,
  type ContextEntry,
  HITL_RESPONSE,
  type Role,
  ROLES,
  type ToolResult,
} from '../turns.js';
import { asText, isObject, jsonObject, tryParseJson } from '../wire.js';

/** The state key that holds an unfinished run's `{turnNumber, callIds, initialState?}`. */
export const PROGRESS = '_run';

export const skills = z.array(
  z.object({ name: z.string(), version: z.int(), instructions: z.string() }),
);

const call = z.object({
  id: z.string(),
  function: z.object({ name: z.string(), arguments: z.string().default('') }),
});

const message = z.object({
  role: z.string(),
  content: z.union([z.string(), z.array(jsonObject), jsonObject]).nullish(),
  toolCalls: z.array(call).nullish(),
  toolCallId: z.string().nullish(),
  error: z.string().nullish(),
  metadata: jsonObject.nullish(),
});

const tool = z
  .object({
    name: z.string(),
    description: z.string().default(''),
    parameters: jsonObject.nullish(),
  })
  .transform((it) => ({ ...it, parameters: it.parameters ?? { type: 'object' } }));

const contextEntry = z.object({
  description: z.string().default(''),
  value: z.unknown().optional(),
});

const resume = z.object({
  status: z.string().default('resolved'),
  payload: z.unknown().optional(),
  metadata: jsonObject.nullish(),
});

const progress = z.object({
  turnNumber: z.int().default(0),
  callIds: z.array(z.string()).default(() => []),
  initialState: jsonObject.optional(),
});

/** A conversation in AG-UI's form. */
export const transcript = z.array(message).transform((all) => all.filter(isSpoken).map(typed));

export const runInput = z.object({
  threadId: z.string(),
  runId: z.string(),
  messages: z.array(message),
  state: z.unknown().optional(),
  tools: z.array(tool).nullish(),
  context: z.union([z.array(contextEntry), jsonObject]).nullish(),
  forwardedProps: z
    .object({
      hitlResponse: jsonObject.nullish(),
      hitl_response: jsonObject.nullish(),
      skills: skills.optional(),
    })
    .nullish(),
  resume: z.array(resume).nullish(),
});

export type RunInput = z.infer<typeof runInput>;
type Message = z.infer<typeof message>;
type Progress = z.infer<typeof progress>;

export function conversationOf(given: RunInput): Conversation {
  const messages = given.messages.filter(isSpoken);
  const { [PROGRESS]: stored, ...state } = isObject(given.state) ? given.state : {};
  const answer = answerIn(given);
  let at: Progress = { turnNumber: 0, callIds: [] };
  if (answer || messages.at(-1)?.role === 'tool') {
    at = stored ? progress.parse(stored) : progressIn(messages);
  }
  return new Conversation({
    messages: messages.map(typed),
    state,
    initialState: at.initialState ?? {},
    turnNumber: at.turnNumber,
    results: resultsIn(messages, at.callIds),
    answer,
  });
}

/** Returns the context without the orchestrator's entries, which have fields of their own. */
export function pageContextOf({ context, forwardedProps }: RunInput): ContextEntry[] {
  const taken = [HITL_RESPONSE, ...(forwardedProps?.skills ?? []).map((it) => `Skill: ${it.name}`)];
  const entries = Array.isArray(context)
    ? context
    : Object.entries(context ?? {}).map(([description, value]) => ({ description, value }));
  return entries.filter(({ description }) => !taken.includes(description));
}

function isSpoken({ role }: Message): boolean {
  return ROLES.includes(role as Role);
}

function answerIn({ forwardedProps, resume }: RunInput) {
  const forwarded = forwardedProps?.hitlResponse ?? forwardedProps?.hitl_response;
  if (forwarded && Object.keys(forwarded).length) return asAnswer(forwarded);
  const entry = resume?.[0];
  if (!entry) return undefined;
  const given = entry.metadata?.[HITL_RESPONSE] ?? entry.payload;
  return asAnswer(entry.status === 'resolved' ? given : {});
}

function textOf({ content }: Message): string {
  if (!Array.isArray(content)) return typeof content === 'string' ? content : '';
  return content.flatMap((part) => ('text' in part ? [asText(part.text)] : [])).join('\n');
}

function typed(given: Message): AgentMessage {
  const toolCalls = given.toolCalls?.map(({ id, function: { name, arguments: text } }) => {
    const args = tryParseJson(text);
    return { id, name, arguments: isObject(args) ? args : {} };
  });
  return {
    role: given.role as Role,
    content: textOf(given),
    ...(Array.isArray(given.content) && { parts: given.content }),
    ...(toolCalls?.length && { toolCalls }),
    ...(given.toolCallId && { toolCallId: given.toolCallId }),
  };
}

/** Infers the progress from the messages, for a client that does not send the state back. */
function progressIn(messages: Message[]): Progress {
  const asked = messages.findLastIndex(({ role }) => role === 'user');
  const steps = messages.slice(asked + 1).filter(({ toolCalls }) => toolCalls?.length);
  const callIds = steps.at(-1)?.toolCalls?.map(({ id }) => id) ?? [];
  return { turnNumber: Math.max(steps.length, 1), callIds };
}

/** Returns the calls' results. If an id was reused, its latest call and result count. */
function resultsIn(messages: Message[], callIds: string[]): ToolResult[] {
  const calls = messages.flatMap(({ toolCalls }) => toolCalls ?? []);
  const names = new Map(calls.map((each) => [each.id, each.function.name]));
  const replies = new Map(messages.filter((m) => m.role === 'tool').map((m) => [m.toolCallId, m]));
  return callIds.flatMap((toolCallId) => {
    const reply = replies.get(toolCallId);
    if (!reply) return [];
    const output = textOf(reply);
    return {
      toolCallId,
      name: names.get(toolCallId) ?? '',
      output,
      ...(Array.isArray(reply.content) && { parts: reply.content }),
      structured: reply.metadata?.structuredContent ?? undefined,
      error: reply.error ? errorCode(output) : undefined,
    };
  });
}
