"""Versions, the pipeline and rollback."""

import json

import pytest

from tests.support.agents import Gate, call, fail, say, status
from tests.support.manifests import llm, load, mcp
from tests.support.processes import Program
from tests.support.stack import connected
from tests.test_docs import examples

CASES = [{"input": "one", "contains": "good"}, {"input": "two", "contains": "good"}]
CANARY = {"canaryPercent": 50, "canaryMinRuns": 3}


def version(name, mark="", **by_input):
    """Answers with its name, pays when told to, and does `by_input` for other words."""

    def step(body):
        last = body["messages"][-1]
        if last["role"] == "tool":
            return say(f"{name}: {last['content']}")
        if last["content"] == "pay":
            return call("pay", {"amount": 1, "to": mark})
        return by_input.get(last["content"]) or say(name)

    return step


def release(caller, url, *, wait=60, expect=None, **pipeline):
    body = {"agent": {"agUiUrl": url}, "pipelineConfig": pipeline}
    return caller.post("/api/agents/agent/releases", body, wait=wait, expect=expect)


def stages(released):
    return {s["name"]: s["status"] for s in released["stages"] if s["status"] != "skipped"}


def stage(released, name):
    return next(each for each in released["stages"] if each["name"] == name)


def reached(caller, released, name):
    """Returns once that stage is running."""
    while True:
        now = caller.get(f"/api/releases/{released['id']}", wait=0.1)
        if stage(now, name)["status"] == "running":
            return now
        assert now["status"] == "running", now


def settled(caller, released):
    return caller.get(f"/api/releases/{released['id']}", wait=60)


def asked(caller, released, name):
    run = caller.wait({"id": stage(reached(caller, released, name), name)["runId"]})
    (surface,) = caller.pending(run)
    return surface


@pytest.fixture
def live(admin, add_agent, mark):
    admin.post("/api/datasets", {"name": "suite", "cases": CASES})
    agent = add_agent(version("good old", mark))
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    return agent


def test_a_good_version_passes_every_stage(admin, user, agents, live):
    approver = admin.user("approver", groups=["leads"])
    admin.post("/api/approval-policies", {"name": "leads", "approvers": {"groups": ["leads"]}})
    pipeline = json.loads(examples("docs/how-to/releases.md", "json")[0])["pipelineConfig"]
    pipeline |= {"evalSuiteId": "suite", "canaryPercent": 100, "canaryMinRuns": 2}
    begun = release(admin, agents.add(version("good new")).url, wait=0, **pipeline)

    surface = asked(admin, begun, "sign_off")
    assert surface["title"] == "Release a new version of agent?"
    assert surface["toolCall"]["arguments"]["rights"][-1].startswith("agUiUrl: ")
    assert user.run(sessionId="earlier")["output"] == "good old"
    admin.approve(surface, expect=403)
    approver.approve(surface)
    reached(admin, begun, "canary")
    assert user.run(sessionId="earlier")["output"] == "good old"
    assert [user.run()["output"] for _ in range(2)] == ["good new"] * 2
    done = settled(admin, begun)

    assert (done["status"], set(stages(done).values())) == ("promoted", {"passed"})
    assert len(stages(done)) == 6
    assert user.run(sessionId="earlier")["output"] == "good new"
    history = admin.get("/api/agents/agent")["versionHistory"]
    assert [(entry["version"], entry["deployer"]) for entry in history] == [
        (1, "admin"),
        (2, "admin"),
    ]


def test_a_worse_version_is_stopped_and_a_waiting_run_is_untouched(
    admin, user, agents, live, tools, mark
):
    waiting = user.run("pay")
    worse = agents.add(version("good new", two=say("bad")))

    stopped = release(admin, worse.url, evalSuiteId="suite", evalThreshold=85, **CANARY)

    assert (stopped["status"], stages(stopped)["evaluation"]) == ("failed", "failed")
    assert (
        stage(stopped, "evaluation")["detail"] == "1 of 2 cases passed (50%), and 85% are needed."
    )
    assert user.run()["output"] == "good old"
    user.approve(*user.pending(waiting))
    assert (user.ended(waiting)["output"], len(tools.calls(to=mark))) == ("good old: paid 1", 1)


def test_a_version_that_fails_on_live_traffic_is_rolled_back_and_waiting_runs_are_untouched(
    admin, user, agents, live, mark
):
    on_old = user.run("pay")
    flawed = agents.add(version("good new", mark, real=fail("It broke")))
    begun = release(
        admin, flawed.url, wait=0, evalSuiteId="suite", **CANARY | {"canaryPercent": 100}
    )
    reached(admin, begun, "canary")
    on_new = user.run("pay", sessionId="tried")

    assert [user.run("real")["status"] for _ in range(3)] == ["failed"] * 3
    done = settled(admin, begun)

    assert (done["status"], stages(done)["evaluation"]) == ("rolled_back", "passed")
    assert stage(done, "canary")["detail"] == "3 of 3 runs failed (100%), and 5% may."
    for run, output in ((on_old, "good old: paid 1"), (on_new, "good new: paid 1")):
        user.approve(*user.pending(run))
        assert user.ended(run)["output"] == output
    assert user.run("real", sessionId="tried")["output"] == "good old"
    assert admin.get("/api/agents/agent")["version"] == 1


def test_a_canary_takes_its_share_and_keeps_each_session_on_one_version(admin, user, agents, live):
    begun = release(admin, agents.add(say("new")).url, wait=0, canaryPercent=50, canaryMinRuns=1000)
    reached(admin, begun, "canary")

    seen = []
    for number in range(24):  # chance decides how soon both versions have had a session
        seen.append({user.run(sessionId=f"s{number}")["output"] for _ in range(2)})
        if len(seen) >= 8 and len(set().union(*seen)) > 1:
            break

    assert {*map(frozenset, seen)} == {frozenset(["new"]), frozenset(["good old"])}
    assert admin.post("/api/agents/agent/rollback")["version"] == 1
    assert settled(admin, begun)["status"] == "rolled_back"
    on_canary = seen.index({"new"})
    assert user.run(sessionId=f"s{on_canary}")["output"] == "good old"


def test_a_canary_with_too_few_runs_is_not_promoted(admin, agents, live):
    done = release(admin, agents.add(say("new")).url, canaryTimeoutSeconds=0.5, **CANARY)

    assert done["status"] == "rolled_back"
    assert "only 0 of 3 runs" in stage(done, "canary")["detail"]


def test_new_tools_denials_and_approvals_fail_the_behaviour_check(admin, agents, live, tools, mark):
    admin.tool("echo")
    bolder = version(
        "good", one=call("pay", {"amount": 1, "to": mark}), two=call("echo", {"text": "x"})
    )
    url = agents.add(bolder).url

    stopped = release(admin, url, evalSuiteId="suite")

    assert stage(stopped, "behavior_check")["detail"] == (
        "Unlike the live version, case 1 now calls pay; case 1 now needs approval for pay; "
        "case 2 now calls echo; case 2 is now denied echo."
    )
    skipping = release(admin, url, evalSuiteId="suite", skipStages=["behavior_check"])
    assert (stopped["status"], skipping["status"], tools.calls(to=mark)) == (
        "failed",
        "promoted",
        [],
    )


@pytest.mark.parametrize("where", ["case", "dataset"])
def test_the_contract_check_has_the_results_that_its_input_needs(admin, agents, live, where):
    admin.tool("lookup")
    results = {"toolResults": {"pay": "Paid"}}
    case = {"input": "pay", "toolsCalled": ["lookup"], **(results if where == "case" else {})}
    admin.patch("/api/datasets/suite", {"cases": [case], **(results if where == "dataset" else {})})

    stopped = release(admin, agents.add(version("new")).url, evalSuiteId="suite")

    checked, evaluated = (
        admin.items(f"/api/evaluations/{stage(stopped, name)['evaluationIds'][0]}/cases")[0]
        for name in ("contract_check", "evaluation")
    )
    assert checked["output"] == "new: Paid"
    assert evaluated["result"]["scores"][-1]["detail"].endswith("'lookup'. It called 'pay'.")


def test_an_agent_that_breaks_its_protocol_fails_the_contract_check(admin, agents, live):
    stopped = release(admin, agents.add(status(404)).url, evalSuiteId="suite")

    assert (stopped["status"], stages(stopped)["contract_check"]) == ("failed", "failed")
    assert stages(stopped)["evaluation"] == "pending"


@pytest.mark.parametrize(("action", "ending"), [("resume", "promoted"), ("cancel", "cancelled")])
def test_without_automatic_rollback_a_person_decides(admin, agents, live, action, ending):
    url = agents.add(say("bad")).url
    halted = release(admin, url, evalSuiteId="suite", autoRollbackOnFailure=False)
    assert halted["status"] == "halted"
    assert release(admin, url, expect=409)["code"] == "release_underway"

    admin.post(f"/api/releases/{halted['id']}/{action}")

    assert settled(admin, halted)["status"] == ending


@pytest.mark.parametrize(
    ("pipeline", "named"),
    [
        ({"skipStages": ["authorisation"]}, "skipStages"),
        ({"evalSuiteId": "none"}, "no dataset"),
        ({"signOff": "nobody"}, "no approval policy"),
    ],
)
def test_a_pipeline_that_cannot_work_is_refused(admin, live, pipeline, named):
    assert named in release(admin, live.url, expect=422, **pipeline)["detail"]
    assert len(admin.items("/api/agents/agent/versions")) == 1


def test_a_change_made_meanwhile_is_not_undone(admin, agents, live):
    begun = release(admin, agents.add(say("new")).url, wait=0, signOff=True)
    surface = asked(admin, begun, "sign_off")

    admin.patch("/api/agents/agent", {"riskClassification": "supervised"})
    admin.approve(surface)

    assert settled(admin, begun)["status"] == "failed"
    assert admin.get("/api/agents/agent")["riskClassification"] == "supervised"


def test_a_change_made_meanwhile_ends_a_waiting_release_at_once(admin, agents, live):
    begun = release(admin, agents.add(say("new")).url, wait=0, signOff=True)
    surface = asked(admin, begun, "sign_off")

    admin.patch("/api/agents/agent", {"description": "Changed"})

    assert admin.get(f"/api/releases/{begun['id']}", wait=10)["status"] == "failed"
    assert admin.ended({"id": surface["runId"]})["status"] == "cancelled"


def test_a_sign_off_cannot_be_edited_whatever_its_policy_allows(admin, agents, live):
    lead = admin.user("lead")
    policy = {"name": "leads", "approvers": {"users": ["lead"]}, "allowEdit": True}
    admin.post("/api/approval-policies", policy)
    begun = release(admin, agents.add(say("new")).url, wait=0, signOff="leads")
    surface = asked(admin, begun, "sign_off")

    assert surface["canEdit"] is False
    lead.approve(surface)
    assert settled(admin, begun)["status"] == "promoted"


def test_cancelling_a_release_withdraws_its_question(admin, agents, live):
    begun = release(admin, agents.add(say("new")).url, wait=0, signOff=True)
    surface = asked(admin, begun, "sign_off")

    cancelled = admin.post(f"/api/releases/{begun['id']}/cancel")

    assert stage(cancelled, "sign_off")["detail"].startswith("Stopped by admin.")
    assert admin.ended({"id": surface["runId"]})["status"] == "cancelled"


@pytest.mark.parametrize(("confirmed", "ending"), [(True, "promoted"), (False, "failed")])
def test_a_developers_new_address_needs_an_administrator(admin, agents, confirmed, ending):
    developer = admin.user("developer", "developer")
    developer.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("old")).url})
    admin.tool("pay")
    admin.grant("pay")
    skips = ["contract_check", "sign_off", "canary"]
    url = agents.add(say("new")).url
    begun = release(developer, url, wait=0, skipStages=skips, autoRollbackOnFailure=False)

    surface = asked(developer, begun, "authorisation")
    developer.approve(surface, expect=403)
    admin.answer(surface, confirmed=confirmed)

    assert settled(developer, begun)["status"] == ending
    if confirmed:
        assert developer.post("/api/agents/agent/rollback")["version"] == 1


def test_a_developer_cannot_bring_an_unseen_address_to_new_rights(admin, agents):
    developer = admin.user("developer", "developer")
    unseen, seen = (agents.add(say(word)).url for word in ("unseen", "seen"))
    developer.post("/api/agents", {"name": "agent", "agUiUrl": unseen})
    assert release(developer, seen)["status"] == "promoted"
    begun = reached(developer, release(developer, unseen, wait=0, **CANARY), "canary")

    admin.tool("pay")
    admin.grant("pay")

    assert settled(developer, begun)["status"] == "rolled_back"
    developer.post("/api/agents/agent/rollback", expect=403)
    assert (
        developer.post("/api/agents/agent/rollback", {"version": 3}, expect=409)["code"]
        == "never_live"
    )


def test_rollback_goes_back_one_version_at_a_time(admin, user, agents, live):
    for word in ("second", "third"):
        release(admin, agents.add(say(word)).url)

    def back(**body):
        return admin.post("/api/agents/agent/rollback", body)["version"], user.run()["output"]

    assert [back(), back()] == [(2, "second"), (1, "good old")]
    admin.post("/api/agents/agent/rollback", expect=409)
    assert back(version=3) == (3, "third")


def test_a_manifest_is_released_and_its_difference_shows_rights_first(admin, user, models):
    model = models.add("Hi")
    load(admin, llm(model, instruction="Help.\nBe brief."))
    new = llm(model, instruction="Help.\nBe bold.", tools=[mcp("pay")], maxSteps=3)
    body = {"manifest": {"manifest": json.dumps(new)}, "pipelineConfig": {"signOff": True}}
    begun = admin.post("/api/agents/agent/releases", body)
    surface = asked(admin, begun, "sign_off")
    user.run()

    admin.approve(surface)

    assert settled(admin, begun)["status"] == "promoted"
    user.run()
    assert [list(model.offered(n)) for n in (0, 1)] == [[], ["pay"]]
    changes = admin.get("/api/agents/agent/differences", **{"from": 1, "to": 2})
    assert [(d["path"], d["before"], d["after"]) for d in changes["rights"]] == [
        ("grants.pay", None, "execute, read, write (active)"),
        ("limits.maxSteps", 50, 3),
        ("tools.pay", None, "used"),
    ]
    (instruction,) = [d for d in changes["others"] if d["path"] == "manifest.instruction"]
    assert instruction["lines"][-2:] == ["-Be brief.", "+Be bold."]


def test_a_release_goes_on_after_kill_9(tmp_path, agents):
    gate = Gate()
    new = agents.add(version("good new", two=[gate, say("good new")]))
    with Program("serve", "--data-dir", tmp_path) as serve:
        with connected(serve.url, serve.token) as admin:
            admin.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("good old")).url})
            admin.post("/api/datasets", {"name": "suite", "cases": CASES})
            pipeline = {"evalSuiteId": "suite", "canaryPercent": 100, "canaryMinRuns": 2}
            begun = release(admin, new.url, wait=0, **pipeline)
            gate.wait_reached()
        serve.kill()
        gate.open()
        with connected(serve.start().url, serve.token) as admin:
            reached(admin, begun, "canary")
            admin.run()
        serve.kill()
        with connected(serve.start().url, serve.token) as admin:
            assert admin.run()["output"] == "good new"
            assert settled(admin, begun)["status"] == "promoted"
            assert [e["total"] for e in admin.items("/api/evaluations")] == [2, 2, 1]
            assert len(admin.items("/api/runs")) == 5 + 2


def test_containers_are_off_by_default(admin, live):
    body = {"agent": {"agUiUrl": None, "container": {"image": "registry.test/us/agent:1"}}}

    assert admin.post("/api/agents/agent/releases", body, expect=409)["code"] == "containers_off"
    assert admin.items("/api/agents/agent/containers") == []
