"""What a release stored opens whole, and its waiting runs finish."""

import json
import shutil

import pytest
from standardwebhooks import Webhook
from temporalio.client import WorkflowHistory
from temporalio.worker import Replayer
from temporalio.workflow import NondeterminismError

from orchestrator.domain.temporal import WORKFLOW_VERSIONS
from tests.compatibility import second_tenant, stored
from tests.compatibility.record import SIGNING_SECRET, readings
from tests.compatibility.world import World
from tests.support.stack import WAIT, Caller, connected
from workflows.release import EvaluationWorkflow, ReleaseWorkflow
from workflows.run import RunWorkflow
from workflows.schedule import ScheduleWorkflow
from workflows.webhook_delivery import DeliveryWorkflow

WORKFLOWS = [RunWorkflow, DeliveryWorkflow, EvaluationWorkflow, ReleaseWorkflow]
pytestmark = pytest.mark.parametrize("release", stored.RELEASES, ids=lambda folder: folder.name)


def histories(release):
    recorded = json.loads(stored.read(release / "histories.json.gz"))
    return [WorkflowHistory.from_json(id, history) for id, history in recorded.items()]


def kind_of(history):
    return history.events[0].workflow_execution_started_event_attributes.workflow_type.name


def is_outdated(history):
    started = history.events[0].workflow_execution_started_event_attributes
    if started.HasField("parent_workflow_execution"):
        return False  # A child has no version of its own, and is replaced with its parent.
    memo = started.memo.fields
    version = int(memo["version"].data) if "version" in memo else 1
    return version < WORKFLOW_VERSIONS.get(kind_of(history), 1)


async def test_its_histories_replay_unless_their_workflow_has_a_new_version(release):
    replayer = Replayer(workflows=[*WORKFLOWS, ScheduleWorkflow])
    broken = set()
    for history in histories(release):
        result = await replayer.replay_workflow(history, raise_on_replay_failure=False)
        if result.replay_failure:
            assert isinstance(result.replay_failure, NondeterminismError)
            broken.add(kind_of(history))

    assert broken == {kind_of(each) for each in histories(release) if is_outdated(each)}
    kinds = {kind_of(history) for history in histories(release)}
    assert len(kinds) == len(WORKFLOWS) + (release.name != "0.1.0")  # which had no schedules


@pytest.mark.parametrize("temporal", ["kept", "lost"])
def test_its_database_opens_whole_and_its_runs_finish(release, temporal, tmp_path):
    contents = json.loads(stored.read(release / "contents.json.gz"))
    runs = {name: {"id": id} for name, id in contents["runs"].items()}
    stored.load(release, tmp_path / "data")
    if temporal == "lost":
        shutil.rmtree(tmp_path / "data/temporal")
    with (
        World(tmp_path, contents) as world,
        stored.serving(tmp_path / "data") as serve,
        connected(serve.url, stored.TOKEN) as admin,
    ):
        user, first, second = (Caller(admin.http, token) for token in contents["tokens"])
        for path, now in readings(admin, contents["runs"]).items():
            then = contents["readings"].get(path, now)
            assert stored.as_far_as(now, then) == then, path

        def answer(name, who, **context):
            who.answer(*admin.pending(runs[name]), **context or {"confirmed": True})

        answer("outcome_unknown", admin, selected=["succeeded"])
        answer("question", user)
        answer("elicitation", user, fields={"seats": 2})
        answer("client_tool", user, result="Painted")
        answer("review", first)
        answer("remote_question", user, value="Oslo")
        answer("flow", user)
        answer("sign_off", admin)
        answer("half_approved", second)
        for name in ("delegation", "paused", "notified"):
            answer(name, first)
            answer(name, second)
        user.post(f"/api/runs/{runs['paused']['id']}/resume")

        outputs = {name: admin.ended(run).get("output") for name, run in runs.items()}
        assert "admin confirmed that die succeeded" in outputs.pop("outcome_unknown")
        assert '"seats": 2' in outputs.pop("elicitation")
        del outputs["sign_off"]
        assert outputs == {
            "ended": "Heard hello",
            "question": "Answered",
            "client_tool": "Painted",
            "review": "Heard 4111 1111 1111 1111",
            "remote_question": "Booked",
            "flow": "Let in",
            "queued": "Heard next",
            **dict.fromkeys(("delegation", "paused", "half_approved", "notified"), "paid 1"),
        }
        paid = sorted(call["arguments"]["to"] for call in world.tools.calls("pay"))
        assert (paid, world.tools.calls("die")) == (["delegated", "half", "notified", "paused"], [])
        assert admin.get(f"/api/releases/{contents['release']}", wait=WAIT)["status"] == "promoted"

        notices = iter(lambda: world.notices.get(timeout=WAIT), None)
        body, headers = next(n for n in notices if n[1]["webhook-id"] == contents["notice"])
        assert Webhook(SIGNING_SECRET).verify(body, headers)
        assert admin.get("/api/audit/chain")["intact"]
        if release.name != "0.1.0":
            second_tenant.check(admin.http, contents["secondTenant"], world)
        assert "Traceback" not in serve.log()
