"""The incident example, run as its README says."""

import subprocess
import sys

from tests.support.paths import ROOT
from tests.support.processes import environment

EXAMPLE = ROOT / "examples/sre-incident-agent"


def python(*arguments, **settings):
    finished = subprocess.run(
        [sys.executable, *arguments],
        cwd=EXAMPLE,
        env=environment(**settings),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert (finished.returncode, finished.stderr) == (0, ""), finished.stdout
    return finished.stdout


def test_its_own_tests_pass():
    assert " passed in " in python("-m", "pytest", "-q", "-W", "error", "-p", "no:cacheprovider")


def test_one_command_opens_one_ticket_after_approval_and_keeps_nothing(tmp_path):
    before, after = python("demo.py", TMPDIR=tmp_path).split("the demo approves")

    assert "16 created." in before  # by `agentic register`, from the card
    assert "[stand-in tracker]" not in before
    (ticket,) = [line for line in after.splitlines() if "[stand-in tracker]" in line]
    assert "INC-1 SEV1 '32% of requests to checkout fail'" in ticket
    assert "Freeze deployments" in ticket  # from the skill, as the orchestrator delivered it
    assert after.count("[stand-in Slack]") == 1
    assert list(tmp_path.iterdir()) == []
