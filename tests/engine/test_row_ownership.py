"""Only `runs` changes a run's rows, and only `calls` changes a call's."""

import ast
import re
from pathlib import Path

import pytest

import orchestrator
from orchestrator.engine.calls import tables as calls
from orchestrator.engine.runs import tables as runs

SOURCE = Path(orchestrator.__file__).parent
OWNERS = {
    "runs": (runs, r"\b(run|_run|its_run|root|parent|child|flow|latest|each|turn)$", "Run|Turn"),
    "calls": (calls, r"\b(call|guardrails|elicitation)$", "Call"),
}


def writes(source, tables, variables, classes):
    """Assignments to a column, by the usual names of variables, and UPDATE and DELETE."""
    columns = {name for table in classes.split("|") for name in vars(getattr(tables, table))}
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.Attribute(ctx=ast.Store()) if node.attr in columns:
                if re.search(variables, ast.unparse(node.value)):
                    yield ast.unparse(node)
            case ast.Call() if re.fullmatch(rf"(update|delete)\(({classes})\)", ast.unparse(node)):
                yield ast.unparse(node)


@pytest.mark.parametrize("package", OWNERS)
def test_no_other_package_writes_its_rows(package):
    home = Path(OWNERS[package][0].__file__).parent
    others = [path for path in SOURCE.rglob("*.py") if path.parent != home]

    found = [(path, each) for path in others for each in writes(path.read_text(), *OWNERS[package])]

    assert found == []


def test_a_write_would_be_found():
    source = "run.turn.segment += 1\nroot.paused = True\nupdate(Run)\nother.paused = True"

    assert set(writes(source, *OWNERS["runs"])) == {
        "run.turn.segment",
        "root.paused",
        "update(Run)",
    }
