"""Downgrades events for AG-UI clients before 1.0, which reject unknown types and outcomes."""

from orchestrator.domain.json import JsonObject, compact


def downgrade(event: JsonObject) -> JsonObject:
    match event:
        case {"type": "SUBAGENT_STARTED" | "SUBAGENT_FINISHED" | "SUBAGENT_ERROR" as name}:
            return {"type": "CUSTOM", "name": name, "value": _without(event, "type")}
        case {"type": "RUN_FINISHED", "outcome": {"type": "interrupt", "interrupts": asked}}:
            plain = [_without(interrupt, "subagentRunId") for interrupt in asked]
            return event | {"outcome": {"type": "interrupt", "interrupts": plain}}
        case {"type": "RUN_FINISHED"}:
            return _without(event, "outcome")
        case {"type": "MESSAGES_SNAPSHOT", "messages": messages}:
            return event | {"messages": list(map(downgrade, messages))}
        case {"role": "tool", "content": list(parts)}:
            return event | {"content": compact(parts)}
    return event


def _without(fields: JsonObject, name: str) -> JsonObject:
    return {key: value for key, value in fields.items() if key != name}
