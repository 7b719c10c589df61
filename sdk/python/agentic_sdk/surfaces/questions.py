"""Builds responses that pause the run to ask a person.

The next turn finds the answer in `context["hitl_response"]["action"]["context"]`.
"""

from collections.abc import Sequence
from typing import Any, Literal

from agentic_sdk.replies import MessageOrText, as_messages, await_approval
from agentic_sdk.surfaces import a2ui
from agentic_sdk.turns import AgentTurnResponse, new_id
from agentic_sdk.wire import JsonObject

HitlType = Literal["approval", "plan_selection", "parameter_edit", "user_input"]

SURFACE = "hitl_surface"
PROMPT = "hitl_prompt"
_FACTS = {"hitl_tool_name": "Tool", "hitl_tool_args": "Arguments", "hitl_reasoning": "Why"}


def request_approval(
    hitl_type: HitlType = "approval",
    options: Sequence[Any] | JsonObject | None = None,
    message: MessageOrText | None = None,
    *,
    state_patch: JsonObject | None = None,
) -> AgentTurnResponse:
    """Asks one of the standard questions.

    The answer has `confirmed` (approval), `selected` (plan_selection), `fields` (parameter_edit) or
    `value` (user_input).
    """
    hints = {"hitl_type": hitl_type} | ({} if options is None else {"hitl_options": options})
    return await_approval(*as_messages(message), state_patch=(state_patch or {}) | hints)


def surface_request(
    components: Sequence[JsonObject],
    *,
    data_model: JsonObject | None = None,
    send_data_model: bool = False,
    message: MessageOrText | None = None,
    state_patch: JsonObject | None = None,
) -> AgentTurnResponse:
    """Shows basic-catalog components, which need one with the id `root` and a submit button."""
    id = f"hitl-{new_id()}"
    surface = a2ui.envelopes(id, components, data_model, send_data_model=send_data_model)
    return await_approval(
        *as_messages(message), state_patch=(state_patch or {}) | {SURFACE: surface}
    )


def picker_surface(
    prompt: str,
    options: Sequence[str | JsonObject],
    *,
    multiple: bool = True,
    message: MessageOrText | None = None,
    state_patch: JsonObject | None = None,
) -> AgentTurnResponse:
    """Asks for a choice, and gets the list `selected`.

    An option is a string or `{id, title, description?}`.
    """
    return _asking(prompt, a2ui.picker(new_id(), prompt, options, multiple), message, state_patch)


def text_surface(
    prompt: str,
    *,
    label: str = "Answer",
    multiline: bool = True,
    message: MessageOrText | None = None,
    state_patch: JsonObject | None = None,
) -> AgentTurnResponse:
    """Asks for text, and gets `value`."""
    surface = a2ui.text_input(new_id(), prompt, label, multiline)
    return _asking(prompt, surface, message, state_patch)


def form_surface(
    prompt: str,
    fields: JsonObject | Sequence[JsonObject],
    *,
    message: MessageOrText | None = None,
    state_patch: JsonObject | None = None,
) -> AgentTurnResponse:
    """Shows a form, and gets `fields`.

    Pass a mapping of names to values, or a list of `{name, value?, type?, label?}`.
    """
    return _asking(prompt, a2ui.form(new_id(), prompt, fields), message, state_patch)


def confirmation_surface(
    prompt: str,
    *,
    facts: JsonObject | None = None,
    message: MessageOrText | None = None,
    state_patch: JsonObject | None = None,
) -> AgentTurnResponse:
    """Asks yes or no, and gets `confirmed`. `facts` appear with their labels under the prompt."""
    return _asking(prompt, a2ui.confirmation(new_id(), prompt, facts or {}), message, state_patch)


def _asking(
    prompt: str,
    surface: list[JsonObject],
    message: MessageOrText | None,
    state_patch: JsonObject | None,
) -> AgentTurnResponse:
    patch = (state_patch or {}) | {PROMPT: prompt, SURFACE: surface}
    return await_approval(*as_messages(message), state_patch=patch)


def surface_of(patch: JsonObject, prompt: str) -> list[JsonObject]:
    """Returns the envelopes that a pausing response's `hitl_*` keys describe."""
    if SURFACE in patch:
        return list(patch[SURFACE])
    id, options = str(patch.get("request_id") or new_id()), patch.get("hitl_options")
    match patch.get("hitl_type", "approval"):
        case "plan_selection":
            return a2ui.picker(id, prompt, options or [], multiple=True)
        case "parameter_edit":
            return a2ui.form(id, prompt, options or {})
        case "user_input":
            return a2ui.text_input(id, prompt, "Answer", multiline=True)
    facts = {label: patch[key] for key, label in _FACTS.items() if patch.get(key)}
    return a2ui.confirmation(id, prompt, facts)
