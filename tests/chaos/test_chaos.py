"""The short form of `make chaos`, and proof that it can fail."""

import subprocess
import sys

import pytest

from tests.chaos import guards
from tests.chaos.guards import GUARDS
from tests.chaos.plan import ENTRANCES, FAULTS, TOOLS
from tests.chaos.verdicts import VERDICTS, judge
from tests.support.paths import ROOT

# The experiment has deadlines of its own, and says what was stuck. This one must come later.
pytestmark = pytest.mark.timeout(1200)


def chaos(*arguments):
    command = [sys.executable, "-m", "tests.chaos", "--warm", *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed, _ = process.communicate()
        finally:
            process.terminate()  # not kill: it has servers to stop
    return process.returncode, printed


def line_of(printed, start):
    return next(line for line in printed.splitlines() if line.startswith(start))


def test_the_guarantees_hold_through_each_kind_of_fault():
    status, printed = chaos("--runs", 50, "--outage", 2, "--apis", 1, "--workers", 2)

    assert status == 0, printed
    for fault in FAULTS:
        assert f" {fault} " in line_of(printed, "Faults:")
    for entrance in ENTRANCES:
        assert f" {entrance} " in line_of(printed, "Runs by entrance")
    for tool in TOOLS.values():
        assert f" {tool.executor} " in line_of(printed, "Writes by executor")
    for verdict in VERDICTS.keys() - {"memory flat", "connections flat"}:
        assert f"ok     {verdict}: 0 of " in printed


@pytest.mark.parametrize(
    ("cases", "holds"), [([], False), ([None], True), ([None, "a complaint"], False)]
)
def test_a_verdict_needs_a_case_and_no_complaint(cases, holds, capsys):
    assert judge("none repeated", cases, "calls") is holds
    assert capsys.readouterr().out.startswith("ok" if holds else "FAILED")


def test_each_verdict_has_a_guard_that_can_still_be_taken_out():
    assert {guard.breaks for guard in GUARDS.values()} == set(VERDICTS)
    for guard in (guard for guard in GUARDS.values() if guard.file):
        compile(guards.patched(guard), guard.file, "exec")


def test_it_finds_a_repeated_write_when_the_ledgers_check_is_taken_out():
    status, printed = chaos("--without", "ledger")

    assert status == 1, printed
    assert "FAILED none repeated: " in printed
    assert printed.count("FAILED") == 1
