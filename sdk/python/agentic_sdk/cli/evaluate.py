"""`agentic eval`: runs an evaluation as one step of a CI job."""

import asyncio
import json
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli import agent_lookup, datasets, junit, scores
from agentic_sdk.cli.client import AsJson, call, retry_on_outage
from agentic_sdk.cli.output import CommandError, print_json, progress, say, styled, truncate
from agentic_sdk.client import PlatformClient
from agentic_sdk.errors import PlatformError
from agentic_sdk.results import Comparison, EvaluatedCase, Evaluation

_SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx")
_POLL_SECONDS = 1
_SECONDS_TO_CANCEL = 10


@dataclass(frozen=True)
class _Findings:
    evaluation: Evaluation
    cases: list[EvaluatedCase]
    comparison: Comparison | None


def evaluate(
    dataset: Annotated[str, typer.Argument(help="A dataset's name, or a .csv or .jsonl file.")],
    agent: Annotated[str | None, typer.Option(help=agent_lookup.HELP)] = None,
    version: Annotated[int | None, typer.Option(min=1, help="By default, the live one.")] = None,
    threshold: Annotated[
        float, typer.Option(min=0, max=100, help="The percentage of cases that must pass.")
    ] = 100,
    report: Annotated[
        Path | None, typer.Option("--junit", dir_okay=False, help="Write a JUnit report here.")
    ] = None,
    compare: Annotated[
        int | None, typer.Option(min=1, metavar="VERSION", help="Evaluate this too, and compare.")
    ] = None,
    judge_model: datasets.JudgeModel = None,
    as_json: AsJson = False,
) -> None:
    """Evaluate a version on a dataset. Fails if too few cases pass."""

    async def work(client: PlatformClient) -> _Findings:
        if report:
            _clear(report, dataset)
        agent_id = (subject := await agent_lookup.require_agent(client, agent))["id"]
        if not (version or subject["hasAddress"]):
            message = f"No version of {agent_id} is live. Deploy one, or give --version."
            raise CommandError(message, "agent_has_no_address")
        if compare:
            # Fails if the version is unknown.
            await client.compare_versions(agent_id, compare, compare)
        dataset_id = await _dataset_id(client, agent_id, dataset, judge_model)
        evaluation = await _evaluated(client, agent_id, dataset_id, version)
        cases = await retry_on_outage(partial(client.list_evaluated_cases, evaluation["id"]))
        if report:
            junit.write(report, junit.report(evaluation, cases, threshold))
        if compare is None:
            return _Findings(evaluation, cases, None)
        other = await _evaluated(client, agent_id, dataset_id, compare)
        comparison = await client.compare_evaluations(other["id"], evaluation["id"])
        return _Findings(evaluation, cases, comparison)

    found = call(work, as_json)
    is_enough = found.evaluation["passRate"] >= threshold
    if as_json:
        print_json({"passed": is_enough, **vars(found)})
    else:
        _show_cases(found.cases)
        if found.comparison:
            _show_comparison(found.comparison)
        verdict = ("Passed", "bold green") if is_enough else ("Failed", "bold red")
        say(verdict, f": {scores.summary(found.evaluation)}, and {threshold:g}% are needed.")
    raise typer.Exit(0 if is_enough else 1)


async def _dataset_id(client: PlatformClient, agent_id: str, given: str, judge: str | None) -> str:
    if (file := Path(given)).suffix.lower() in _SUFFIXES or file.name != given:
        # Many projects have a cases.csv, so the agent's id keeps their datasets apart.
        name = f"{agent_id}-{file.stem}"[:128]
        return (await datasets.upload(client, name, file, datasets.judged_by(judge)))["id"]
    if judge:
        raise CommandError("--judge-model goes with a file. A dataset has its own.", "usage")
    return given


async def _evaluated(
    client: PlatformClient, agent_id: str, dataset_id: str, version: int | None
) -> Evaluation:
    evaluation, shown = await client.start_evaluation(agent_id, dataset_id, version=version), ""
    poll = partial(client.get_evaluation, evaluation["id"], wait=_POLL_SECONDS)
    try:
        while evaluation["status"] == "running":
            if (line := scores.progress_line(evaluation)) != shown:
                progress((f"Version {evaluation['agentVersion']}: {(shown := line)}", "dim"))
            evaluation = await retry_on_outage(poll)
    except asyncio.CancelledError:
        outcome = f"The evaluation {evaluation['id']} could not be cancelled."
        with suppress(PlatformError, TimeoutError):
            async with asyncio.timeout(_SECONDS_TO_CANCEL):
                await client.cancel_evaluation(evaluation["id"])
            outcome = "The evaluation is cancelled."
        progress(outcome)
        raise
    if evaluation["status"] == "cancelled":
        raise CommandError("Someone cancelled the evaluation. Run it again.", "cancelled")
    return evaluation


def _show_cases(cases: list[EvaluatedCase]) -> None:
    for case in cases:
        say(styled("passed" if case["passed"] else "failed"), f"  {case['id']}")
        for score in scores.scores_of(case):
            if score["judgedBy"] or not score["passed"]:
                say(f"        {truncate(scores.describe(score), 500)}")
        if case["output"] and not case["passed"]:
            say(("        reply: ", "dim"), truncate(case["output"], 300))


def _show_comparison(comparison: Comparison) -> None:
    say((f"\nAgainst {scores.summary(comparison['before'])}", "bold"))
    for condition in comparison["conditions"]:
        was, now = (truncate(json.dumps(condition[side]), 100) for side in ("before", "after"))
        say(("Conditions differ", "yellow"), f": {condition['name']} was {was}, and is {now}.")
    if kinds := comparison["reconfigured"]:
        say(("Changed between the two", "yellow"), f": {', '.join(kinds)}.")
    alike = 0
    for case in comparison["cases"]:
        news = [
            f"{what} {', '.join(names)}"
            for what, names in (
                ("differs in", case["changedFields"]),
                ("now calls", case["newTools"]),
                ("is now denied", case["newDenials"]),
                ("now needs approval for", case["newApprovals"]),
            )
            if names
        ]
        if news or case["change"] != "same":
            change, style = styled(case["change"])
            say((f"{change:<8}", style), "; ".join([case["id"], *news]))
        else:
            alike += 1
    say(f"{alike} of {len(comparison['cases'])} cases are unchanged.\n")


def _clear(report: Path, dataset: str) -> None:
    """Removes any earlier report, and checks before the evaluation that the path is writable."""
    if report.is_file() and Path(dataset).is_file() and report.samefile(dataset):
        raise CommandError(f"{report} is the dataset. Choose another place for --junit.", "usage")
    junit.clear(report)
