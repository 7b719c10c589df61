/** Builds one AG-UI request as the orchestrator would, and collects the response's events. */

import { z } from 'zod';

import { describeErrors, isObject, type JsonObject, jsonObject, newId } from '../wire.js';

/** The agent broke the contract. The message says how. */
export class ContractViolation extends Error {}

export function ensure(holds: unknown, otherwise: string): asserts holds {
  if (!holds) throw new ContractViolation(otherwise);
}

export function runInputFor(threadId: string, messages: object[], fields?: JsonObject): JsonObject {
  const empty = { state: {}, tools: [], context: [], forwardedProps: {} };
  return { protocolVersion: '1.0', threadId, runId: newId(), messages, ...empty, ...fields };
}

export function userMessage(content: string): JsonObject {
  return { id: newId(), role: 'user', content };
}

export function toolMessage(toolCallId: string, content: string): JsonObject {
  return { id: newId(), role: 'tool', toolCallId, content };
}

export function failureMessage(toolCallId: string, code: string, message: string): JsonObject {
  const content = JSON.stringify({ error: { code, message } });
  return { ...toolMessage(toolCallId, content), error: `${code}: ${message}` };
}

const text = z.string().optional();
const interrupt = z.object({ id: z.string(), message: text });
const fields = z.looseObject({
  type: z.string(),
  messageId: text,
  parentMessageId: text,
  toolCallId: text,
  toolCallName: text,
  delta: text,
  code: text,
  message: text,
  outcome: z.object({ interrupts: z.array(interrupt).optional() }).optional(),
});

export type Event = z.infer<typeof fields>;

export function eventOf(given: unknown): Event {
  const { data, error } = jsonObject.pipe(fields).safeParse(given);
  if (error) throw new ContractViolation(`An event is malformed. ${describeErrors(error)}.`);
  return data;
}

interface Call {
  id: string;
  type: 'function';
  function: { name: string; arguments: string };
}

interface CollectedMessage {
  id: string;
  role: 'assistant';
  content: string;
  toolCalls?: Call[];
}

/** Accumulates a response's events, which must be in a valid order. */
export class Segment {
  state: unknown = {};
  readonly messages = new Map<string, CollectedMessage>();
  readonly calls = new Map<string, Call>();
  readonly envelopes: JsonObject[] = [];
  interrupts: z.infer<typeof interrupt>[] = [];
  error?: string;
  repeatedCall?: string;

  get reply(): string {
    return [...this.messages.values()].findLast(({ content }) => content)?.content ?? '';
  }

  take(event: Event): void {
    switch (event.type) {
      case 'TEXT_MESSAGE_CONTENT':
      case 'TEXT_MESSAGE_CHUNK':
        this.#message(event.messageId ?? latest(this.messages)).content += event.delta ?? '';
        break;
      case 'TOOL_CALL_START':
      case 'TOOL_CALL_ARGS':
      case 'TOOL_CALL_CHUNK':
        this.#call(event).function.arguments += event.delta ?? '';
        break;
      case 'TOOL_CALL_RESULT':
        this.calls.delete(event.toolCallId ?? ''); // The agent has run this call itself.
        break;
      case 'STATE_SNAPSHOT':
        this.state = event.snapshot;
        break;
      case 'CUSTOM':
        if (event.name === 'a2ui' && isObject(event.value)) this.envelopes.push(event.value);
        break;
      case 'RUN_FINISHED':
        this.interrupts = event.outcome?.interrupts ?? [];
        break;
      case 'RUN_ERROR':
        this.error = `The agent failed${event.code ? ` (${event.code})` : ''}: ${event.message ?? ''}`;
    }
  }

  #message(id: string): CollectedMessage {
    const message = this.messages.get(id) ?? { id, role: 'assistant', content: '' };
    this.messages.set(id, message);
    return message;
  }

  #call({ type, toolCallId: id = latest(this.calls), toolCallName: name, ...event }: Event): Call {
    const known = this.calls.get(id);
    if (known && type === 'TOOL_CALL_START') this.repeatedCall = id;
    if (known) return known;
    ensure(name, `${type} has no \`toolCallName\`.`);
    const call: Call = { id, type: 'function', function: { name, arguments: '' } };
    this.calls.set(id, call);
    (this.#message(event.parentMessageId ?? newId()).toolCalls ??= []).push(call);
    return call;
  }
}

function latest(known: Map<string, unknown>): string {
  const id = [...known.keys()].at(-1);
  ensure(id, 'The first chunk has no id.');
  return id;
}
