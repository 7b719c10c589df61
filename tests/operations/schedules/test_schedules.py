from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from tests.cli.shell import Shell
from tests.operations.retention.conftest import until
from tests.operations.schedules.conftest import next_skip, runs, schedule, shown
from tests.support.agents import call, echo_results, fail, interrupt, say
from tests.support.manifests import llm, load
from tests.test_docs import examples

PATH = "/api/schedules/report"


def test_runs_belong_to_the_user_are_governed_and_do_not_overlap(
    admin, user, add_agent, tools, mark
):
    payment = call("pay", {"amount": 1, "to": mark})
    add_agent(lambda body: echo_results if body["messages"][-1]["role"] == "tool" else payment)
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)

    schedule(user, everySeconds=1)

    run = user.wait(runs(user, 1)[0])
    assert (run["userId"], run["scheduleId"], run["input"]) == ("requester", "report", "Report")
    assert run["status"] == "awaiting_input"
    skip = next_skip(user)
    assert (skip["code"], skip["message"]) == ("overlap", f"The run {run['id']} had not ended.")
    assert (len(runs(user)), shown(user)["lastRunId"], tools.calls(to=mark)) == (1, run["id"], [])
    (start,) = admin.audit(run, type="run:start")
    assert (start["actor"], start["data"]["scheduleId"]) == ("requester", "report")

    user.approve(*user.pending(run))
    assert user.ended(run)["output"] == "paid 1"
    runs(user, 2)
    user.patch(PATH, {"overlap": "allow"})
    assert [each["finishedAt"] for each in runs(user, 3)[1:3]] == [None, None]


def test_a_retry_does_not_overlap_a_later_run(user, add_agent):
    add_agent(fail("down"), interrupt(), interrupt())
    schedule(user, everySeconds=1)
    failed, later = runs(user, 2)
    assert user.wait(later)["status"] == "awaiting_input"
    user.patch(PATH, {"paused": True})
    retry = f"/api/runs/{failed['id']}/retry"

    refusal = user.post(retry, expect=409)
    assert refusal["code"] == "overlap"
    assert later["id"] in refusal["detail"]

    user.post(f"/api/runs/{later['id']}/cancel")
    user.ended(later)
    again = user.post(retry)
    user.patch(PATH, {"paused": False})
    assert again["id"] in next_skip(user)["message"]


def test_a_paused_schedule_does_not_catch_up(admin, user, add_agent):
    add_agent(say("Done"))

    assert schedule(user, everySeconds=1, paused=True)["nextRunAt"] is None
    schedule(user, name="witness", everySeconds=1)
    until(lambda: user.get("/api/schedules/witness")["lastRunId"])
    assert runs(user) == []

    resumed = user.patch(PATH, {"paused": False})
    assert resumed["nextRunAt"] > resumed["updatedAt"]
    assert user.ended(runs(user, 1)[0])["output"] == "Done"


@pytest.mark.parametrize(
    ("path", "loss", "cure", "cause"),
    [
        ("/api/users/requester", {"roles": ["auditor"]}, {"roles": ["user"]}, "the role user"),
        (
            "/api/agents/agent",
            {"allowedUsers": {"users": ["admin"]}},
            {"allowedUsers": None},
            "`allowedUsers`",
        ),
    ],
)
def test_it_stops_while_its_user_has_no_access(admin, user, add_agent, path, loss, cure, cause):
    add_agent(say("Done"))
    schedule(user, everySeconds=1, paused=True)

    admin.patch(path, loss)

    assert cause in shown(user)["stoppedBecause"]
    assert admin.patch(PATH, {"paused": False})["nextRunAt"] is None
    assert cause in next_skip(admin)["message"]
    assert runs(admin) == []
    admin.patch(path, cure)
    assert shown(user)["stoppedBecause"] is None
    assert runs(user, 1)[0]["userId"] == "requester"


def test_a_new_account_does_not_inherit_a_deleted_users_schedule(admin, user, add_agent):
    add_agent(say("Done"))
    schedule(user, everySeconds=1, paused=True)

    admin.delete("/api/users/requester")
    assert "was deleted" in shown(admin)["stoppedBecause"]
    namesake = admin.user("requester")
    admin.patch(PATH, {"paused": False})

    assert "was deleted" in until(lambda: shown(admin)["lastSkip"])["message"]
    assert runs(admin) == namesake.items("/api/schedules") == []


def test_it_stops_and_so_do_retries_when_its_users_sign_in_has_lapsed(
    admin, user, add_agent, tables
):
    add_agent(fail("down"))
    failed = user.run()
    created = schedule(user, everySeconds=1, paused=True)
    lapse = """update users u set updated_at = '2001-01-01',
        spec = (u.spec::jsonb || '{"identityProvider": "company"}')::json from schedules s
        where s.created_at = $1 and (u.tenant_id, u.id) = (s.tenant_id, s.owner_id)"""
    tables.rows(lapse, datetime.fromisoformat(created["createdAt"]))

    admin.patch(PATH, {"paused": False})

    assert next_skip(admin)["code"] == "sign_in_lapsed"
    assert runs(admin) == []
    assert "lapsed" in admin.post(f"/api/runs/{failed['id']}/retry", expect=403)["detail"]


@pytest.mark.parametrize("is_deleted", [False, True])
def test_erasure_removes_the_input_and_stops_it(admin, user, add_agent, tables, mark, is_deleted):
    add_agent(say("Done"))
    schedule(user, input={"note": mark})
    schedule(admin, name="other")
    assert tables.holding(mark) == {"schedules"}
    if is_deleted:
        admin.delete("/api/users/requester")

    assert admin.delete("/api/users/requester/content")["schedules"] == 1

    assert tables.holding(mark) == set()
    assert admin.patch(PATH, {"cron": "@daily"})["nextRunAt"] is None
    assert admin.get("/api/schedules/other")["input"] == "Report"
    if not is_deleted:
        assert "erased" in shown(user)["stoppedBecause"]
        assert user.patch(PATH, {"input": "Again"})["nextRunAt"]


def test_nobody_but_an_administrator_runs_an_input_as_someone_else(admin, user, add_agent):
    add_agent(say("Done"))
    add_agent(say("Done"), name="closed", allowedUsers={"users": ["admin"]})
    other = admin.user("other", "service", "developer", "auditor")

    schedule(other, userId="requester", expect=403)
    schedule(user, agentId="closed", expect=403)
    assert schedule(admin, userId="requester")["ownerId"] == "requester"
    user.patch(PATH, {"userId": "admin"}, expect=403)
    user.patch(PATH, {"agentId": "closed"}, expect=403)
    other.patch(PATH, {"input": "Mine"}, expect=403)
    mine = {"name": "report", "agentId": "agent", "input": "Mine", "cron": "@daily"}
    other.post("/api/apply", {"resources": {"schedules": [mine]}}, expect=403)
    taken = admin.post("/api/apply", {"resources": {"schedules": [mine]}}, expect=409)
    assert "belongs to 'requester'" in taken["detail"]
    assert shown(user)["input"] == "Report"

    admin.patch(PATH, {"userId": "admin"})
    user.patch(PATH, {"input": "Mine"}, expect=404)


def test_what_cannot_run_is_refused_when_it_is_saved(admin, user, add_agent):
    add_agent(say("Done"))

    for fields, cause in [
        ({"cron": "0 25 * * *"}, "`cron`: bad hour"),
        ({"timezone": "europe/berlim"}, "such as Europe/Berlin"),
        ({"timezone": "../../etc/passwd"}, "no time zone"),
        ({"cron": "@daily", "everySeconds": 60}, "either `cron` or `everySeconds`"),
        ({"cron": None}, "either `cron` or `everySeconds`"),
        ({"everySeconds": 0}, "everySeconds"),
        ({"input": ""}, "input"),
        ({"input": "x" * 100_001}, "100,000 characters"),
        ({"agentId": "nobody"}, "no agent"),
        ({"userId": "nobody"}, "no user"),
    ]:
        assert cause in schedule(admin, **fields, expect=422)["detail"]
    for n in range(5):
        schedule(user, name=f"often-{n}", everySeconds=59, paused=True)
    assert schedule(user, everySeconds=59, expect=409)["code"] == "too_many_schedules"
    schedule(user, everySeconds=60, paused=True)
    many = [
        {"name": f"n{n}", "agentId": "agent", "input": "Go", "cron": "@daily"} for n in range(195)
    ]
    refused = user.post("/api/apply", {"resources": {"schedules": many}}, expect=409)
    assert "200 schedules" in refused["detail"]


def test_the_manuals_file_applies_and_then_changes_nothing(admin, add_agent, tmp_path):
    add_agent(say("Done"), name="reporter")
    admin.user("reports", "service")
    (file := tmp_path / "schedules.yaml").write_text(
        examples("docs/how-to/schedules.md", "yaml")[0]
    )

    Shell.of(admin)("apply", file)
    Shell.of(admin)("apply", file)

    (saved,) = admin.items("/api/schedules")
    due = datetime.fromisoformat(saved["nextRunAt"]).astimezone(ZoneInfo("Europe/Berlin"))
    assert (due.hour, due.minute, due.weekday() < 5) == (8, 30, True)
    changes = [each["data"] for each in admin.audit(type="config:change")]
    (change,) = [each for each in changes if each.get("resource") == "schedules"]
    assert change["spec"]["cron"] == "30 8 * * 1-5"
    assert "input" not in change["spec"]


def test_another_administrator_applies_the_same_file_with_no_change(admin, add_agent):
    add_agent(say("Done"))
    body = {"name": "report", "agentId": "agent", "input": "Go", "cron": "@yearly"}
    file = {"resources": {"schedules": [body]}}
    admin.post("/api/apply", file)

    (change,) = admin.user("second", "admin").post("/api/apply", file)["changes"]

    assert (change["action"], shown(admin)["userId"]) == ("unchanged", "admin")


def test_a_declarative_agent_is_scheduled_too(admin, user, model):
    load(admin, llm(model))

    schedule(user, everySeconds=1)

    assert user.ended(runs(user, 1)[0])["output"] == "Hello"


def test_only_its_user_prunes_a_personal_schedule(admin, user, add_agent):
    add_agent(say("Done"))
    schedule(user)
    schedule(admin, name="team", userId="requester")
    none = {"resources": {"schedules": []}, "prune": True}

    assert [each["id"] for each in admin.post("/api/apply", none)["changes"]] == ["team"]
    assert [each["id"] for each in user.post("/api/apply", none)["changes"]] == ["report"]
