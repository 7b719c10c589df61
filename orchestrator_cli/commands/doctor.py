"""The `orchestrator doctor` command."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentic_sdk.cli import output
from agentic_sdk.cli.client import AsJson
from agentic_sdk.cli.local import chosen_data_dir

if TYPE_CHECKING:
    from orchestrator_cli.doctor.findings import Finding

_STYLES = {"ok": "green", "note": "yellow", "wrong": "bold red", "skipped": "dim"}
_WIDEST_NAME = 28


def doctor(
    data_dir: Annotated[Path | None, typer.Option(help="That of a running `serve`.")] = None,
    timeout: Annotated[
        int, typer.Option(min=1, max=600, metavar="SECONDS", help="How long a check may take.")
    ] = 5,
    as_json: AsJson = False,
) -> None:
    """Name what is wrong with a deployment, and exit 1 if anything is. Changes nothing."""
    import uvloop

    from orchestrator_cli.doctor.runner import run_checks

    # The libraries would repeat the findings, with their secrets left in.
    logging.disable()

    async def examine() -> int:
        async with run_checks(chosen_data_dir(data_dir), timeout) as findings:
            faults = sum(finding.status == "wrong" for finding in findings)
            if as_json:
                output.print_json({"ok": not faults, "findings": list(map(asdict, findings))})
            else:
                _print(findings, faults)
        return faults

    raise typer.Exit(1 if uvloop.run(examine()) else 0)


def _print(findings: "list[Finding]", faults: int) -> None:
    width = min(_WIDEST_NAME, max(len(finding.check) for finding in findings))
    for finding in findings:
        status = f"{finding.status:<8}", _STYLES[finding.status]
        output.say(status, f"{finding.check:<{width}}  {finding.detail}")
        if finding.remedy:
            output.say(" " * (width + 10), (finding.remedy, "bold"))
    things = "1 thing is" if faults == 1 else f"{faults} things are" if faults else "Nothing is"
    output.say(f"\n{things} wrong.")
