"""A backup of a running `serve`, restored after the world has gone on."""

import shutil
from tempfile import NamedTemporaryFile

from orchestrator_cli.embedded import Postgres
from tests.support.agents import call, echo_results, fail
from tests.support.processes import Program, environment
from tests.support.stack import Caller, connected, error_of
from tests.support.warm_start import WarmProcess


def command(*arguments, expect=0, **settings):
    with NamedTemporaryFile("r") as log:
        process = WarmProcess(list(map(str, arguments)), environment(**settings), log.name)
        process.communicate(timeout=120)
        complaints = log.read()
    assert process.returncode == expect, complaints
    assert "Traceback" not in complaints
    return complaints


def test_a_restore_keeps_what_had_ended_and_repeats_no_write(tmp_path, agents, tools, mark):
    old, new, file = tmp_path / "old", tmp_path / "new", tmp_path / "backup.dump"
    payment = call("pay", {"amount": 7, "to": mark})
    agent = agents.add(
        lambda body: echo_results if body["messages"][-1]["role"] == "tool" else payment
    )
    with Program("serve", "--data-dir", old) as serve, connected(serve.url, serve.token) as admin:
        admin.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
        headers = {"X-Key": "a stored secret"}
        admin.post("/api/mcp-servers", {"name": "tools", "url": tools.url, "headers": headers})
        admin.tool("pay", category="write")
        grant = admin.grant("pay", requireApproval=True)
        user = admin.user("requester")
        admin.post("/api/agents", {"name": "broken", "agUiUrl": agents.add(fail("down")).url})
        failed = user.run(agent="broken")
        ended = user.run()
        admin.approve(*admin.pending(ended))
        user.ended(ended)
        waiting = user.run()
        session = {"sessionId": waiting["sessionId"]}
        queued = user.run(**session, ifBusy="enqueue", wait=0)

        command("backup", file, "--data-dir", old)

        (approval,) = admin.pending(waiting)
        admin.approve(approval)
        assert user.ended(waiting)["output"] == "paid 7"
        url = Postgres(old).url_while_another_runs_it()
        assert "has tables" in command("restore", file, expect=1, ORCHESTRATOR_DATABASE_URL=url)
    assert file.stat().st_mode & 0o777 == 0o600

    assert "secret-key" in command("restore", file, "--data-dir", new, expect=1)
    new.mkdir()
    shutil.copy(old / "secret-key", new)
    (cut := tmp_path / "cut.dump").write_bytes(file.read_bytes()[:-200])
    assert "Nothing was changed" in command("restore", cut, "--data-dir", new, expect=1)
    command("restore", file, "--data-dir", new)

    with Program("serve", "--data-dir", new) as serve, connected(serve.url, serve.token) as admin:
        user = Caller(admin.http, user.token)
        assert user.wait(ended)["output"] == "paid 7"
        assert [user.wait(run)["error"]["code"] for run in (waiting, queued)] == ["restored"] * 2
        for run in (failed, queued):
            assert (
                "restored backup" in user.post(f"/api/runs/{run['id']}/retry", expect=409)["detail"]
            )
        assert error_of(*user.messages(waiting, "tool")) == "outcome_unknown"
        admin.approve(approval, expect=409)
        admin.delete(f"/api/grants/{grant['id']}")
        admin.grant("pay")
        assert user.run(**session)["status"] == "awaiting_input"
        assert len(tools.calls(to=mark)) == 2

        assert user.run()["output"] == "paid 7"
        assert tools.calls(to=mark)[-1]["headers"]["x-key"] == "a stored secret"
        assert admin.get("/api/audit/chain")["intact"]
        assert "Traceback" not in serve.log()


def test_what_is_not_a_database_or_not_a_backup_is_named(tmp_path):
    (file := tmp_path / "notes.txt").write_text("Mine")

    assert "holds no database" in command("backup", file, "--data-dir", tmp_path, expect=1)
    assert "is not a backup" in command("restore", file, "--data-dir", tmp_path, expect=1)
    assert file.read_text() == "Mine"
