"""Shows the results of policy tests in the terminal, as JSON and as JUnit XML."""

from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element

from agentic_sdk.cli import junit
from agentic_sdk.cli.output import CommandError, print_json, say, warn
from orchestrator_cli.policy_tests.files import Report

_STATUSES = ("passed", "failed", "refused")


def show(report: Report, as_json: bool) -> None:
    if as_json:
        cases = [
            {"name": case.name, "location": case.item.location, "status": case.result.status}
            | {"message": case.result.message}
            | (case.result.verdict.dump() if case.result.verdict else {})
            for case in report.cases
        ]
        print_json({"cases": cases, "unreached": report.unreached, "warnings": report.warnings})
        return
    warn(report.warnings)
    for case in report.cases:
        if (status := case.result.status) != "passed":
            say((status.upper(), "bold red"), f" {case.name} ", (f"({case.item.location})", "dim"))
            say(f"  {case.result.message}")
    if report.unreached:
        say(("No case reaches these rules:", "yellow"))
        for rule in report.unreached:
            say(f"  {rule}")
    say(", ".join(f"{n} {status}" for status in _STATUSES if (n := report.count(status))), ".")


def clear_junit(path: Path) -> None:
    """An earlier report must not stand for a run that ends in an error."""
    if path.suffix.lower() in (".yaml", ".yml"):
        raise CommandError(f"--junit would overwrite {path}. Name an .xml file.", "usage")
    junit.clear(path)


def write_junit(path: Path, report: Report) -> None:
    root = Element("testsuites")
    for source, cases in groupby(report.cases, lambda case: case.item.document.source):
        suite = junit.add(root, "testsuite", name=source, skipped=0)
        for case in cases:
            seconds, result = f"{case.seconds:.3f}", case.result
            element = junit.add(
                suite, "testcase", name=case.name, classname=source, file=source, time=seconds
            )
            if tag := {"failed": "failure", "refused": "error"}.get(result.status):
                text = f"{case.item.location}: {result.message}"
                junit.add(element, tag, text, message=result.message)
        junit.count(suite)
    junit.write(path, junit.to_bytes(root))
