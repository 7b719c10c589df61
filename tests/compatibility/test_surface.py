"""A program written against a release keeps working."""

import json

import pytest
import typer

from tests.compatibility import routes, surface
from tests.compatibility.stored import RELEASES
from tests.support.openapi import COMMITTED


@pytest.fixture(scope="module")
def today():
    return surface.today()


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_all_that_was_released_is_still_there(release, today):
    released = set((release / "surface.txt").read_text().splitlines())

    assert surface.breaks(released, today) == []


def test_no_schema_is_named_after_its_module(today):
    """As happens when two classes have one name. Moving either would then be a break."""
    assert [fact for fact in today if fact.startswith("schema orchestrator__")] == []


def test_breaks_in_routes_are_found_and_additions_are_not():
    document = json.loads(COMMITTED.read_text())
    released, schemas = set(routes.facts(document)), document["components"]["schemas"]
    schemas["AgentImport"]["properties"] |= {"optional": {}, "demanded": {}}
    schemas["AgentImport"]["required"].append("demanded")
    schemas["ImportedAgent"]["properties"]["added"] = {}
    schemas["ImportedAgent"]["required"] = ["id", "action", "added"]
    schemas["ImportedAgent"]["properties"]["action"]["enum"].remove("skipped")
    document["paths"]["/new"] = document["paths"]["/api/runs"]

    assert surface.breaks(released, set(routes.facts(document))) == [
        "Gone: schema ImportedAgent always has version",
        'Gone: schema ImportedAgent.action: "skipped"',
        "New: schema AgentImport needs demanded",
    ]


@pytest.mark.parametrize(
    ("parameters", "found"),
    [
        ("amount, to='', *, note=''", []),
        ("amount=0, to=''", []),
        ("amount, to", ["New: kit.Till.pay needs to"]),
        ("amount, *, to=''", ["Gone: kit.Till.pay(1: to)"]),
        ("amount, /, to=''", ["Gone: kit.Till.pay(amount=)"]),
    ],
)
def test_breaks_in_signatures_are_found(tmp_path, parameters, found):
    def facts(parameters):
        source = f"__all__ = ['Till']\nclass Till:\n    def pay(self, {parameters}): ...\n"
        (tmp_path / "kit.py").write_text(source)
        return set(surface.python(tmp_path, ["kit"]))

    assert surface.breaks(facts("amount, to=''"), facts(parameters)) == found


def test_breaks_in_commands_are_found():
    def before(file: str, port: int = 0): ...
    def after(file: str, other: str, at: int = 0): ...

    def facts(function):
        app = typer.Typer(add_completion=False)
        app.command()(function)
        return set(surface.command("serve", typer.main.get_command(app)))

    found = surface.breaks(facts(before), facts(after))

    assert found == ["Gone: serve --port", "New: serve needs $2"]
