"""`agentic dataset`: saves a dataset from a file or from past runs."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli import text_files
from agentic_sdk.cli.client import AsJson, call
from agentic_sdk.cli.output import CommandError, print_json, say, warn
from agentic_sdk.client import PlatformClient
from agentic_sdk.client.connection import without_none
from agentic_sdk.results import Dataset
from agentic_sdk.wire import JsonObject

JudgeModel = Annotated[
    str | None, typer.Option(metavar="PROVIDER/NAME", help="The model for cases with `judge`.")
]


class Match(StrEnum):
    EXACT = "exact"
    CONTAINS = "contains"
    JUDGE = "judge"


def dataset(
    name: Annotated[str, typer.Argument(help="One that exists gets the new cases instead.")],
    file: Annotated[Path | None, typer.Argument(help="CSV or JSON Lines.")] = None,
    run: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="A completed run. Repeat it for more.")
    ] = None,
    match: Annotated[Match | None, typer.Option(help="How `expected` is compared.")] = None,
    judge_model: JudgeModel = None,
    as_json: AsJson = False,
) -> None:
    """Save a dataset, from a file or from past runs."""

    async def save(client: PlatformClient) -> Dataset:
        if bool(file) == bool(run):
            raise CommandError("Give either a file or --run.", "usage")
        terms = without_none({"match": match}) | judged_by(judge_model)
        if file:
            return await upload(client, name, file, terms)
        return await client.import_dataset(name, run_ids=run, terms=terms)

    saved = call(save, as_json)
    if as_json:
        print_json(saved)
    else:
        count = len(saved["cases"])
        say(f"The dataset {saved['name']} has {count} case{'' if count == 1 else 's'}.")


async def upload(client: PlatformClient, name: str, file: Path, terms: JsonObject) -> Dataset:
    text = text_files.read(file)
    saved = await client.import_dataset(name, text=text, source=str(file), terms=terms)
    warn(saved.get("warnings") or ())
    return saved


def judged_by(model: str | None) -> JsonObject:
    if model is None:
        return {}
    provider, _, name = model.partition("/")
    if not (provider and name):
        raise CommandError("Write --judge-model as PROVIDER/NAME.", "usage")
    return {"judgeModel": {"provider": provider, "name": name}}
