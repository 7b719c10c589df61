/** Responses that pause the run. The answer is `context.hitl_response.action.context`. */

import { awaitApproval, type Extras, type Said } from '../replies.js';
import type { AgentTurnResponse } from '../turns.js';
import { type JsonObject, newId } from '../wire.js';
import * as a2ui from './a2ui.js';

export type HitlType = 'approval' | 'plan_selection' | 'parameter_edit' | 'user_input';
export type Asking = Extras & { message?: Said };

/** Submits `confirmed`, `selected`, `fields` or `value`, in the order of the types. */
export function requestApproval(
  type: HitlType = 'approval',
  { options, ...rest }: Asking & { options?: a2ui.Option[] | a2ui.Fields } = {},
): AgentTurnResponse {
  return pause({ hitl_type: type, ...(options && { hitl_options: options }) }, rest);
}

/** Components of the basic catalog, with one whose id is `root`, and a button to submit. */
export function surfaceRequest(
  components: JsonObject[],
  more: Asking & { dataModel?: JsonObject; sendDataModel?: boolean } = {},
): AgentTurnResponse {
  const surface = a2ui.envelopes(`hitl-${newId()}`, components, more.dataModel, more.sendDataModel);
  return pause({ hitl_surface: surface }, more);
}

/** Submits `selected`, a list. An option is a text, or `{id, title, description?}`. */
export function pickerSurface(
  prompt: string,
  options: a2ui.Option[],
  more: Asking & { multiple?: boolean } = {},
): AgentTurnResponse {
  return asking(prompt, a2ui.picker(newId(), prompt, options, more.multiple), more);
}

/** Submits `value`. */
export function textSurface(
  prompt: string,
  more: Asking & { label?: string; multiline?: boolean } = {},
): AgentTurnResponse {
  return asking(prompt, a2ui.textInput(newId(), prompt, more.label, more.multiline), more);
}

/** Submits `fields`. Give names and values, or a list of `{name, value?, type?, label?}`. */
export function formSurface(
  prompt: string,
  fields: a2ui.Fields,
  more: Asking = {},
): AgentTurnResponse {
  return asking(prompt, a2ui.form(newId(), prompt, fields), more);
}

/** Submits `confirmed`. `facts` are shown beneath the prompt, each under its label. */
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
