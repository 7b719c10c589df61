"""Prints a trace as an indented table."""

from datetime import datetime

from agentic_sdk import Trace
from agentic_sdk.cli import output


def show(trace: Trace) -> None:
    began = trace["spans"][0]["startedAt"]
    depths: dict[str | None, int] = {}
    rows: list[list[output.Part]] = []
    for span in trace["spans"]:
        depth = depths[span["spanId"]] = depths.get(span["parentSpanId"], -1) + 1
        usage, ended = span["usage"], span["endedAt"]
        tokens = f"{usage['totalTokens']:,} tokens" if usage and usage["totalTokens"] else None
        rows.append(
            [
                "  " * depth + output.truncate(span["name"], 60),
                _between(began, span["startedAt"]),
                _between(span["startedAt"], ended) if ended else "",
                output.styled(span["status"]),
                ", ".join(filter(None, (span["decision"], span["error"], tokens))),
            ]
        )
    output.say((f"trace {trace['traceId']}", "dim"))
    output.table(("SPAN", "AT", "TOOK", "STATUS", "DETAILS"), rows, empty="No spans.")
    if trace["truncated"]:
        output.note("The trace is too long to show whole. Later spans are left out.")


def _between(start: str, end: str) -> str:
    return f"{(datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds():.3f}s"
