"""`orchestrator serve` as a process: stopped, killed and started again."""

import signal
import subprocess

import psutil
import pytest

from tests.support.agents import call, echo_results
from tests.support.processes import ORCHESTRATOR, Program, environment
from tests.support.stack import connected


def test_a_waiting_run_survives_kill_9_and_ctrl_c_leaves_nothing(tmp_path, agents, tools, mark):
    agent = agents.add(call("pay", {"amount": 7, "to": mark}), echo_results)
    with Program("serve", "--data-dir", tmp_path, cold=True) as serve:
        with connected(serve.url, serve.token) as admin:
            admin.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
            admin.post("/api/mcp-servers", {"name": "tools", "url": tools.url})
            admin.tool("pay", category="write", riskLevel="high")
            admin.grant("pay")
            run = admin.run()
            assert run["status"] == "awaiting_input"

        serve.kill()
        serve.start()

        with connected(serve.url, serve.token) as admin:
            admin.approve(*admin.pending(run))
            assert admin.wait(run)["output"] == "paid 7"
        assert (len(tools.calls(to=mark)), len(agent.requests)) == (1, 2)

        family = serve.family()
        assert {"postgres", "temporal"} <= {process.name() for process in family}
        assert serve.stop(signal.SIGINT) == 0
        assert [process for process in family if psutil.pid_exists(process.pid)] == []
        assert "Traceback" not in serve.log()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"ORCHESTRATOR_SECRET_KEY": "hush"}, "ORCHESTRATOR_SECRET_KEY is not usable"),
        ({"ORCHESTRATOR_DATABASE_URL": "mysql://u:hush@x"}, "postgresql://"),
        ({"ORCHESTRATOR_MCP_CONFIG": "missing.json"}, "missing.json"),
        ({}, "Another orchestrator is using"),
    ],
)
def test_a_mistake_at_start_is_named(serve, settings, named):
    command = [ORCHESTRATOR, "serve", "--port", "0", "--data-dir", serve.data_dir]

    finished = subprocess.run(command, env=environment(**settings), capture_output=True, text=True)

    assert finished.returncode == 1
    assert named in finished.stderr
    assert "Traceback" not in finished.stderr
    assert "hush" not in finished.stderr
