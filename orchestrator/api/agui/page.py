"""Takes a request's `context` and `forwardedProps` for the agent, and names what is left out."""

from orchestrator.api.agui.schemas import RunAgentInput
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject, as_text, compact
from orchestrator.domain.page import MAX_PAGE_CHARACTERS, ContextEntry, PageInput

# An agent takes these as the orchestrator's word on answers, skills and who is asking, or lets
# them steer its graph past a pause.
_RESERVED_PROPS = (
    *("hitlresponse", "skills", "userid", "threadid"),
    *("command", "resume", "config", "nodename"),
)


def read(body: RunAgentInput) -> tuple[PageInput | None, list[JsonObject]]:
    """Returns the page's input, and an event that names whatever the agent does not get."""
    context: list[ContextEntry] = []
    props: JsonObject = {}
    left_out = [f"messages: {m.id}" for m in body.messages if m.role in ("system", "developer")]
    for entry in body.context or ():
        if _plain(entry.description) == "hitlresponse" or entry.description.startswith("Skill: "):
            left_out.append(f"context: {entry.description}")
        else:
            context.append(ContextEntry(description=entry.description, value=as_text(entry.value)))
    if not isinstance(given := body.forwarded_props or {}, dict):
        left_out.append("forwardedProps")
        given = {}
    for name, value in given.items():
        if _plain(name) in _RESERVED_PROPS:
            left_out.append(f"forwardedProps: {name}")
        elif _plain(name) != "a2uiaction":  # it answers a surface
            props[name] = value
    page = PageInput(context=context, props=props) if context or props else None
    if page and len(compact(page.dump())) > MAX_PAGE_CHARACTERS:
        raise Invalid(
            f"`context` and `forwardedProps` may have {MAX_PAGE_CHARACTERS:,} characters in all. "
            "Send less."
        )
    notice = {"type": "CUSTOM", "name": "input_left_out", "value": {"fields": left_out}}
    return page, [notice] if left_out else []


def _plain(name: str) -> str:
    """Frameworks convert between spellings such as `nodeName` and `node_name`."""
    return "".join(filter(str.isalnum, name)).lower()
