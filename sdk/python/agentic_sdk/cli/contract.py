"""`agentic test`: runs the contract tests against a running agent."""

import asyncio
from dataclasses import asdict
from typing import Annotated

import typer

from agentic_sdk.cli import project
from agentic_sdk.cli.client import AsJson, exit_on_error
from agentic_sdk.cli.output import print_json, say


def check(
    url: project.Url = None,
    message: Annotated[str, typer.Option(help="What to say to the agent.")] = "Hello",
    as_json: AsJson = False,
) -> None:
    """Check that the running agent keeps to the protocol. No tool runs."""
    from agentic_sdk.testing import ContractTestSuite

    with exit_on_error(as_json):
        address = project.load(required=not url).address(url)
        results = asyncio.run(ContractTestSuite(address, message=message).run_all())
    if as_json:
        print_json([asdict(result) for result in results])
    else:
        for result in results:
            verdict = ("passed  ", "green") if result.passed else ("FAILED  ", "red")
            say(verdict, result.name, f": {result.error}" if result.error else "")
    raise typer.Exit(0 if all(result.passed for result in results) else 1)
