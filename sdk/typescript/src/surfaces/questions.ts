/**
 * Builds responses that pause the run to ask a person. The next turn finds the answer in
 * `context.hitl_response.action.context`.
 */

import { awaitApproval, type Extras, type Said } from '../replies.js';
import type { AgentTurnResponse } from '../turns.js';
import { type JsonObject, newId } from '../wire.js';
import * as a2ui from './a2ui.js';

export type HitlType = 'approval' | 'plan_selection' | 'parameter_edit' | 'user_input';
export type Asking = Extras & { message?: Said };

/**
 * Asks one of the standard questions. The answer has `confirmed` (approval), `selected`
 * (plan_selection), `fields` (parameter_edit) or `value` (user_input).
 */
export function requestApproval(
  type: HitlType = 'approval',
  { options, ...rest }: Asking & { options?: a2ui.Option[] | a2ui.Fields } = {},
): AgentTurnResponse {
  return pause({ hitl_type: type, ...(options && { hitl_options: options }) }, rest);
}

/** Shows basic-catalog components, which need one with the id `root` and a submit button. */
export function surfaceRequest(
  components: JsonObject[],
  more: Asking & { dataModel?: JsonObject; sendDataModel?: boolean } = {},
): AgentTurnResponse {
  const surface = a2ui.envelopes(`hitl-${newId()}`, components, more.dataModel, more.sendDataModel);
  return pause({ hitl_surface: surface }, more);
}

/**
 * Asks for a choice, and gets the list `selected`. An option is a string or `{id, title,
 * description?}`.
 */
export function pickerSurface(
  prompt: string,
  options: a2ui.Option[],
  more: Asking & { multiple?: boolean } = {},
): AgentTurnResponse {
  return asking(prompt, a2ui.picker(newId(), prompt, options, more.multiple), more);
}

/** Asks for text, and gets `value`. */
export function textSurface(
  prompt: string,
  more: Asking & { label?: string; multiline?: boolean } = {},
): AgentTurnResponse {
  return asking(prompt, a2ui.textInput(newId(), prompt, more.label, more.multiline), more);
}

/**
 * Shows a form, and gets `fields`. Pass a mapping of names to values, or a list of `{name, value?,
 * type?, label?}`.
 */
export function formSurface(
  prompt: string,
  fields: a2ui.Fields,
  more: Asking = {},
): AgentTurnResponse {
  return asking(prompt, a2ui.form(newId(), prompt, fields), more);
}

/** Asks yes or no, and gets `confirmed`. `facts` appear with their labels under the prompt. */
export function confirmationSurface(
  prompt: string,
  more: Asking & { facts?: JsonObject } = {},
): AgentTurnResponse {
  return asking(prompt, a2ui.confirmation(newId(), prompt, more.facts), more);
}

function asking(prompt: string, surface: a2ui.Envelope[], more: Asking): AgentTurnResponse {
  return pause({ hitl_prompt: prompt, hitl_surface: surface }, more);
}

function pause(hints: JsonObject, { message, statePatch, tokenUsage }: Asking): AgentTurnResponse {
  return awaitApproval(message, { statePatch: { ...statePatch, ...hints }, tokenUsage });
}
