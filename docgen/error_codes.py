"""The page of error codes. It checks their list against the codes that the source raises."""

import ast
from collections.abc import Iterator, Mapping
from http import HTTPStatus
from typing import get_args

from docgen.source import Undocumented, python_sources
from docgen.tables import table
from orchestrator.domain.calls import CallError
from orchestrator.domain.error_codes import CALL_ERRORS, REQUEST_ERRORS, RUN_ERRORS
from orchestrator.domain.segments import AgentFaultCode

_INTRODUCTION = """\
Every error has a `code` that programs can rely on, and a message for people that names the cause.
An error belongs to [a tool call](#errors-of-a-tool-call), to [a run](#errors-of-a-run), or to
[a request to the API](#errors-of-a-request)."""
_CALLS = """\
When a call fails, the agent gets `{"error": {"code", "message"}}` as its result, and the run goes
on. A write that ran is [never reported as failed](tools.md#results)."""
_RUNS = """\
A run with the status `failed` has `error: {code, message}`. When a step of a flow fails, the run
takes that step's code, which can also be one of those above. Many failed runs can be
[retried](../how-to/runs.md)."""
_REQUESTS = """\
The API answers with an RFC 9457 problem document, which has `status`, `code` and `detail`. If one
value is at fault, `place` is the path to it. The endpoints under `/oauth/` answer in OAuth's
format, with the code in `error`."""

# These take a code as their first argument, or after a status or a run's id.
_TAKE_A_CODE = {"failure", "failed", "abandon", "problem_response", "InvalidValue"}


def page() -> list[str]:
    _check_against_source()
    blocks = ["# Error codes", _INTRODUCTION]
    blocks += ["## Errors of a tool call", _CALLS, _table(CALL_ERRORS)]
    blocks += ["## Errors of a run", _RUNS, _table(RUN_ERRORS)]
    blocks += ["## Errors of a request", _REQUESTS]
    for status, codes in REQUEST_ERRORS.items():
        # Python 3.13 renamed two of the phrases, and the page must not depend on the version.
        phrase = {
            413: "Content Too Large",
            416: "Range Not Satisfiable",
            422: "Unprocessable Content",
        }
        blocks += [f"### {status} {phrase.get(status, HTTPStatus(status).phrase)}", _table(codes)]
    return blocks


def _table(meanings: Mapping[str, str]) -> str:
    return table(("Code", "Meaning"), [(f"`{code}`", text) for code, text in meanings.items()])


def _check_against_source() -> None:
    listed = {*CALL_ERRORS, *RUN_ERRORS}.union(*REQUEST_ERRORS.values())
    sources = python_sources("orchestrator", "activities")
    sources = [text for text in sources if "REQUEST_ERRORS" not in text]
    raised = {*CallError, *get_args(AgentFaultCode)}
    for text in sources:
        # Parsing every file would take seconds.
        if any(w in text for w in ("code", *_TAKE_A_CODE)):
            raised.update(_codes_in(ast.parse(text)))
    if missing := sorted(raised - listed):
        raise Undocumented(f"Add {', '.join(missing)} to orchestrator/domain/error_codes.py.")
    # The source builds these from a surface's status, and from HTTP's name for 405.
    written = (code for code in listed if not code.startswith(("surface_", "method_")))
    everything = "".join(sources)
    if unused := sorted(code for code in written if f'"{code}"' not in everything):
        raise Undocumented(f"Remove {', '.join(unused)} from orchestrator/domain/error_codes.py.")


def _codes_in(module: ast.Module) -> Iterator[str]:
    """Finds the codes that are written out where they are raised."""
    for node in ast.walk(module):
        values: list[ast.expr] = []
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "default_code":
            values = [node.value]
        elif isinstance(node, ast.Call):
            values = [each.value for each in node.keywords if each.arg == "code"]
            if getattr(node.func, "attr", getattr(node.func, "id", "")) in _TAKE_A_CODE:
                values += node.args[:2]
        for value in values:
            text = value.value if isinstance(value, ast.Constant) else None
            if isinstance(text, str) and text.isidentifier():
                yield text
