/** Validates an agent's response, because plain JavaScript does not enforce the types. */

import { z } from 'zod';

import { AgentError } from './errors.js';
import type { AgentTurnResponse, TokenUsage } from './turns.js';
import { describeErrors, jsonObject, newId } from './wire.js';

export type ValidResponse = Required<Omit<AgentTurnResponse, 'tokenUsage'>> & {
  tokenUsage?: TokenUsage;
};

const count = z.int().optional();
const usage = z
  .object({
    inputTokens: count,
    outputTokens: count,
    totalTokens: count,
    input_tokens: count,
    output_tokens: count,
    total_tokens: count,
    prompt_tokens: count,
    completion_tokens: count,
    provider: z.string().optional(),
    model: z.string().optional(),
  })
  .transform(({ provider, model, ...it }): TokenUsage => {
    const inputTokens = it.inputTokens ?? it.input_tokens ?? it.prompt_tokens ?? 0;
    const outputTokens = it.outputTokens ?? it.output_tokens ?? it.completion_tokens ?? 0;
    const totalTokens = it.totalTokens || it.total_tokens || inputTokens + outputTokens;
    return { inputTokens, outputTokens, totalTokens, provider, model };
  });

const message = z.object({
  role: z.literal('assistant', "return only this turn's new `assistant` messages, not the history"),
  content: z.string().default(''),
});

const call = z.strictObject({
  id: z.string().default(newId),
  name: z.string(),
  arguments: jsonObject.default(() => ({})),
});

const response = z
  .strictObject({
    messages: z.array(message).default(() => []),
    toolCalls: z.array(call).default(() => []),
    nextAction: z.enum(['done', 'await_tool_results', 'await_approval']).default('done'),
    statePatch: z.looseObject({ _token_usage: usage.nullish() }).default(() => ({})),
    tokenUsage: usage.nullish(),
  })
  .refine(
    (it) => it.nextAction !== 'await_tool_results' || it.toolCalls.length > 0,
    'await_tool_results needs at least one of `toolCalls`',
  );

export function validateResponse(returned: unknown): ValidResponse {
  const result = response.safeParse(asJson(returned));
  if (!result.success) {
    const faults = describeErrors(result.error);
    throw new AgentError(`onTurn must return done(…), requestTools(…) or a pause. ${faults}.`);
  }
  const { messages, toolCalls, nextAction, tokenUsage } = result.data;
  const { _token_usage: usageInPatch, ...statePatch } = result.data.statePatch;
  return {
    messages,
    toolCalls,
    nextAction: nextAction === 'done' && toolCalls.length ? 'await_tool_results' : nextAction,
    statePatch,
    tokenUsage: usageInPatch ?? tokenUsage ?? undefined,
  };
}

/** Rejects values that JSON.stringify would silently drop or turn into `{}`. */
function rejectLossyValues(key: string, value: unknown): unknown {
  const isLost = [Map, Set, Promise, Function].find((kind) => value instanceof kind);
  if (isLost) throw new TypeError(`\`${key}\` is a ${isLost.name}.`);
  return value;
}

function asJson(returned: unknown): unknown {
  try {
    return JSON.parse(JSON.stringify(returned ?? null, rejectLossyValues));
  } catch (error) {
    const cause = error instanceof Error ? error.message : '';
    throw new AgentError(`A state patch and a call's arguments must be JSON. ${cause}`);
  }
}
