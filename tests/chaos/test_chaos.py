"""The short form of `make chaos`, and proof that it can fail."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import orchestrator
from tests.chaos.faults import PATIENCE_SECONDS
from tests.chaos.plan import FAULTS
from tests.chaos.verdicts import VERDICTS, judge
from tests.support.paths import ROOT

LEDGER_CHECK = "return await self._outcomes.lost(tx, run, call, loss)"

# The experiment has a deadline for each wave, and says what was stuck. This one must come later.
pytestmark = pytest.mark.timeout(PATIENCE_SECONDS * (len(FAULTS) + 3))


def chaos(*arguments):
    command = [sys.executable, "-m", "tests.chaos", "--warm", "--rounds", "1", *map(str, arguments)]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed, _ = process.communicate()
        finally:
            process.terminate()  # not kill: it has servers to stop
    return process.returncode, printed


def test_the_guarantees_hold_through_each_kind_of_fault():
    status, printed = chaos("--runs", 15, "--outage", 2)

    assert status == 0, printed
    assert f"Faults: {', '.join(f'{fault} 1' for fault in sorted(FAULTS))};" in printed
    for verdict in VERDICTS:
        assert f"ok     {verdict}: 0 of " in printed


@pytest.mark.parametrize(
    ("cases", "holds"), [([], False), ([None], True), ([None, "a complaint"], False)]
)
def test_a_verdict_needs_a_case_and_no_complaint(cases, holds, capsys):
    assert judge("none repeated", cases, "calls") is holds
    assert capsys.readouterr().out.startswith("ok" if holds else "FAILED")


def test_it_finds_a_repeated_write_when_the_ledgers_check_is_taken_out(tmp_path):
    shutil.copytree(Path(orchestrator.__file__).parent, tmp_path / "orchestrator")
    gateway = tmp_path / "orchestrator/engine/gateway/gateway.py"
    source = gateway.read_text()
    assert source.count(LEDGER_CHECK) == 1, "The check has changed. Update LEDGER_CHECK to match."
    gateway.write_text(source.replace(LEDGER_CHECK, "call.status = CallStatus.DECLARED"))

    status, printed = chaos(
        "--runs", 1, "--faults", "worker", "--workers", 1, "--worker-source", tmp_path
    )

    assert status == 1, printed
    assert "FAILED none repeated: 1 of 2 " in printed
    assert printed.count("FAILED") == 1
