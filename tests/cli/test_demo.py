import os
import re
import shlex
import signal
import socket

import httpx
import psutil
import pytest

from tests.cli.shell import Shell
from tests.support.processes import ORCHESTRATOR
from tests.support.stack import WAIT


@pytest.fixture
def start_demo(tmp_path):
    """Among settings that name a deployment, which it must leave alone."""
    with socket.create_server(("127.0.0.1", 0)) as deployment:
        address = f"127.0.0.1:{deployment.getsockname()[1]}"
        shell = Shell(
            TMPDIR=tmp_path,
            PATH=os.defpath,  # As under `make demo`, which does not activate the environment.
            ORCHESTRATOR_DATABASE_URL=f"postgresql://user@{address}/real",
            ORCHESTRATOR_TEMPORAL_ADDRESS=address,
            AGENTIC_PLATFORM_URL=f"http://{address}",
        )
        yield lambda **options: shell.start("demo", cwd=tmp_path, **options)
        deployment.setblocking(False)
        with pytest.raises(BlockingIOError):
            deployment.accept()
    assert list(tmp_path.iterdir()) == []


def test_with_no_terminal_the_demo_refunds_once_and_catches_a_planted_account(start_demo):
    with start_demo(terminal=False) as screen:
        shown = screen.ends()
    assert "no model is called" in shown
    assert "lookup_order 1, change_card 0, refund 1" in shown
    trail = " ".join(shown.partition("The audit trail")[2].split())
    assert "tool:decision agent:support change_card deny (cards)" in trail
    assert "delegation:start agent:support billing" in trail
    assert "tool:decision agent:billing refund allow" in trail
    assert "surface:resolve approver refund approved (finance)" in trail
    planted = " ".join(shown.partition("A planted account number")[2].replace("│", " ").split())
    assert planted.count("Allow bookkeeper to call pay?") == 1
    assert re.search("first appeared in the result of .?read_invoice", planted)
    assert "with nobody asked: $180. Paid to the planted account: $0." in planted
    assert "".join(shown.split()).endswith("".join(f"{shlex.quote(ORCHESTRATOR)} serve".split()))


def test_rejecting_tells_the_other_ending_and_the_portal_stays_open(start_demo):
    with start_demo() as screen:
        screen.until(r"Approve the refund\?")
        screen.type("n")
        screen.until("Ctrl-C stops the demo")
        url, code = re.search(r"(http://\S+)/inbox#code=(\S+)", screen.text).groups()
        with httpx.Client(
            base_url=url, headers={"X-Requested-With": "portal"}, timeout=WAIT
        ) as browser:
            assert browser.post("/api/sign-in", json={"code": code}).json()["id"] == "approver"
            second = browser.get("/api/runs?topLevel=true").json()["items"][0]
            browser.get(f"/api/runs/{second['id']}?wait=60", timeout=90)
            (waiting,) = browser.get("/api/inbox").json()["items"]
            assert "A-1043" in waiting["preview"]
        screen.process.send_signal(signal.SIGINT)
        shown = screen.ends()
    assert "no money has moved" in shown
    assert "lookup_order 1, change_card 0, refund 0" in shown


def test_ctrl_c_leaves_no_process(start_demo):
    with start_demo() as screen:
        screen.until(r"Approve the refund\?")
        family = psutil.Process(screen.process.pid).children(recursive=True)
        assert {"postgres", "temporal"} <= {process.name() for process in family}
        screen.process.send_signal(signal.SIGINT)
        screen.ends(130)
    assert [process for process in family if process.is_running()] == []
