/** Builds surfaces as bare envelopes. To show one, pause with it in `statePatch.hitl_surface`. */

import { AgentError } from '../errors.js';
import type { ValidResponse } from '../responses.js';
import { asText, isObject, type JsonObject, newId } from '../wire.js';
import * as a2ui from './a2ui.js';
import type { Envelope } from './a2ui.js';

const FACTS = { hitl_tool_name: 'Tool', hitl_tool_args: 'Arguments', hitl_reasoning: 'Why' };
const DEFAULT_PROMPT = 'The agent needs your answer.';

/** Builds an approval, whose answer has `confirmed`. */
export function buildApprovalSurface(
  requestId: string,
  toolName: string,
  args: JsonObject,
  risk?: number,
  reasoning?: string,
): Envelope[] {
  const facts = { Tool: toolName, Arguments: args, Risk: risk, Why: reasoning };
  return a2ui.confirmation(requestId, 'Approve this call?', facts);
}

/** Builds a picker, whose answer has `selected`. */
export function buildPlanSelectorSurface(
  requestId: string,
  prompt: string,
  options: a2ui.Option[],
): Envelope[] {
  return a2ui.picker(requestId, prompt, options);
}

/** Builds a form, whose answer has `fields`. */
export function buildParameterEditorSurface(
  requestId: string,
  prompt: string,
  toolName: string,
  parameters: a2ui.Fields,
): Envelope[] {
  return a2ui.form(requestId, prompt, parameters, { Tool: toolName });
}

/**
 * Builds a text input, whose answer has `value`. A2UI has no placeholder, so that becomes the
 * label.
 */
export function buildUserInputSurface(
  requestId: string,
  prompt: string,
  inputType: 'text' | 'textarea' = 'text',
  placeholder?: string,
): Envelope[] {
  return a2ui.textInput(requestId, prompt, placeholder, inputType === 'textarea');
}

/** Deletes the surface that another builder made for this `requestId`. */
export function buildDeleteSurface(requestId: string): Envelope[] {
  return [a2ui.envelope('deleteSurface', `hitl-${requestId}`)];
}

/**
 * Builds the surface that a patch's `hitl_*` keys describe. Its id is `request_id`, or else
 * `runId`.
 */
export function buildA2UIFromHITL(
  patch: JsonObject,
  runId: string,
  prompt = asText(patch.hitl_prompt || DEFAULT_PROMPT),
): Envelope[] {
  if (patch.hitl_surface) return [...(patch.hitl_surface as Envelope[])];
  const id = asText(patch.request_id || runId);
  switch (patch.hitl_type) {
    case 'plan_selection':
      return a2ui.picker(id, prompt, (patch.hitl_options ?? []) as a2ui.Option[]);
    case 'parameter_edit':
      return a2ui.form(id, prompt, (patch.hitl_options ?? {}) as a2ui.Fields);
    case 'user_input':
      return a2ui.textInput(id, prompt);
  }
  const facts = Object.entries(FACTS)
    .map(([key, label]) => [label, patch[key]] as const)
    .filter(([, value]) => (isObject(value) ? Object.keys(value).length : value));
  return a2ui.confirmation(id, prompt, Object.fromEntries(facts));
}

/** Returns the prompt and the A2UI envelopes of a response that pauses the run. */
export function questionOf({ statePatch, messages }: ValidResponse) {
  const prompt = asText(statePatch.hitl_prompt || messages.at(-1)?.content || DEFAULT_PROMPT);
  try {
    return { prompt, envelopes: buildA2UIFromHITL(statePatch, newId(), prompt) };
  } catch (error) {
    throw new AgentError(`The pause's \`hitl_options\` make no surface: ${String(error)}`);
  }
}
