"""Writes JUnit XML reports for CI systems, such as that of an evaluation."""

import json
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from agentic_sdk.cli import scores
from agentic_sdk.cli.output import CommandError, escape_unsafe
from agentic_sdk.results import EvaluatedCase, Evaluation

_LONGEST_TEXT = 20_000


def report(evaluation: Evaluation, cases: Sequence[EvaluatedCase], threshold: float) -> bytes:
    name = f"{evaluation['agentId']}.{evaluation['datasetId']}"
    root = Element("testsuites")
    suite = add(root, "testsuite", name=name, skipped=0)
    properties = add(suite, "properties")
    for key, value in {
        "evaluationId": evaluation["id"],
        "agentVersion": evaluation["agentVersion"],
        "passRate": evaluation["passRate"],
        "threshold": threshold,
    }.items():
        add(properties, "property", name=key, value=value)
    for case in cases:
        _add_case(suite, name, case)
    count(suite)
    suite.set("time", f"{sum(map(_seconds, cases)):.3f}")
    return to_bytes(root)


def _add_case(suite: Element, name: str, case: EvaluatedCase) -> None:
    element = add(suite, "testcase", name=case["id"], classname=name, time=f"{_seconds(case):.3f}")
    if faults := scores.failures(case):
        scorer = next(score["scorer"] for score in scores.scores_of(case) if not score["passed"])
        tag = "error" if scorer == "completed" else "failure"
        add(element, tag, "\n".join(faults), message=faults[0], type=scorer)
    said = case["input"]
    lines = [
        f"Run: {case['runId']}",
        *map(scores.describe, scores.scores_of(case)),
        f"Input: {said if isinstance(said, str) else json.dumps(said, ensure_ascii=False)}",
        f"Reply: {case['output'] or ''}",
    ]
    add(element, "system-out", "\n".join(line[:_LONGEST_TEXT] for line in lines))


def _seconds(case: EvaluatedCase) -> float:
    return case["result"]["seconds"] if case["result"] else 0


def add(parent: Element, tag: str, text: str = "", /, **attributes: object) -> Element:
    """Adds an element, escaping control characters that XML forbids but ElementTree accepts."""
    element = SubElement(parent, tag, {k: escape_unsafe(str(v)) for k, v in attributes.items()})
    element.text = escape_unsafe(text)
    return element


def count(suite: Element) -> None:
    suite.set("tests", str(len(suite.findall("testcase"))))
    suite.set("failures", str(len(suite.findall("testcase/failure"))))
    suite.set("errors", str(len(suite.findall("testcase/error"))))


def to_bytes(root: Element) -> bytes:
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def clear(path: Path) -> None:
    """Removes any earlier report, and checks that the path is writable."""
    if path.is_file() or not path.exists():
        write(path, b"")
        path.unlink()


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        message = f"{path}: {error.strerror}. Choose another place for --junit."
        raise CommandError(message, "invalid_file") from None
