"""Refuses an empty answer to a surface whose only input is a picker."""

from orchestrator.domain.json import JsonObject


def require_choice(envelopes: list[JsonObject], action: str, context: JsonObject) -> None:
    """Raises ValueError. Among other inputs a picker may be optional, so those forms pass."""
    components = [
        component
        for envelope in envelopes
        for component in envelope.get("updateComponents", {}).get("components", [])
    ]
    inputs = [each for each in components if isinstance(each.get("value"), dict)]
    if [each["component"] for each in inputs] != ["ChoicePicker"]:
        return
    events = [each.get("action", {}).get("event", {}) for each in components]
    buttons = [event.get("context") or {} for event in events if event.get("name") == action]
    picked = inputs[0]["value"]
    keys = {key for button in buttons for key, bound in button.items() if bound == picked}
    # A button that does not send the picker, such as Skip, needs no choice.
    if not keys or any(
        picked not in button.values()
        and button.items() <= context.items()
        and not keys & {*context}
        for button in buttons
    ):
        return
    # A program may answer under a key of its own, in place of the picker's.
    given = keys & {*context} or {*context}.difference(*buttons)
    if all(context[key] in (None, "", [], [""]) for key in given):
        raise ValueError("nothing is chosen. Choose one of the options.")
