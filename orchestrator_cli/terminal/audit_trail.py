"""Prints audit events, one line each. `--json` shows their full data."""

from collections.abc import Sequence

from agentic_sdk import AuditEvent
from agentic_sdk.cli.output import Part, local_time, styled, table, truncate


def show_trail(events: Sequence[AuditEvent], *, dated: bool = True) -> None:
    """Prints the events, with a run column only if they span several top-level runs."""
    children = {event["data"].get("childRunId") for event in events} - {None}
    several = len({event["runId"] for event in events} - children) > 1
    pattern = "%Y-%m-%d %H:%M:%S" if dated else "%H:%M:%S"
    rows: list[Sequence[Part]] = [
        (
            local_time(event["at"], pattern),
            *([event["runId"] or "-"] if several else []),
            event["type"],
            event["actor"],
            _summary(event),
        )
        for event in events
    ]
    table(("TIME", *["RUN"] * several, "EVENT", "ACTOR", "WHAT"), rows, empty="No events.")


def _summary(event: AuditEvent) -> tuple[str, str]:
    data = event["data"]
    keys = ("verdict", "decision", "status", "action")
    outcome = next((str(data[key]) for key in keys if key in data), "")
    if event["type"] == "config:change":
        return f"{data['resource']}/{data['id']} {data['action']}", ""
    subject = data.get("tool") or data.get("agentId") or data.get("kind")
    cause = ", ".join(data.get("policies") or []) or data.get("error")
    dry_run = "in an evaluation" if data.get("evaluationId") else None
    words = " ".join(filter(None, [subject, outcome, cause and f"({cause})", dry_run]))
    return truncate(words, 200), styled(outcome)[1]
