"""A recorded tenant with governed functions, a total, a file, a schedule and an audit stream."""

from tests.compatibility.stored import as_far_as
from tests.operations.retention.conftest import until
from tests.operations.schedules.conftest import runs, schedule
from tests.support import siem
from tests.support.artifacts import download, upload
from tests.support.caller import Asker, asker, code_of, function, surface_of
from tests.support.stack import WAIT, Caller

FILE = b"order,cents\nA-17,2500\n"
LISTS = ("tools", "totals", "schedules", "artifacts", "audit-streams")
STREAM = "/api/audit-streams/siem/progress"
AT_MOST_TWO = """forbid (principal, action == Action::"refund", resource)
when { context.totals.refunds > 2 };"""


def record(admin, world):
    user = admin.user("requester")
    admin.post("/api/agents", {"name": "agent", "agUiUrl": world.agent.url})
    stream = {"name": "siem", "format": "jsonl", "url": world.siem.url}
    admin.post("/api/audit-streams", stream | {"headers": {"Authorization": siem.TOKEN}})

    function(admin, "refund")
    function(admin, "close", asks=True)
    admin.post("/api/totals", {"name": "refunds", "tools": ["refund"]})
    admin.policy(AT_MOST_TWO)
    program = asker(admin)
    program.call("refund", key="first", result="Refunded")
    waiting = program.ask("close", {"account": 7})

    artifact = upload(user, FILE, "text/csv", filename="orders.csv")
    schedule(user, everySeconds=1)
    runs(user, 1)
    # A schedule that was due would start a run as the recording is opened.
    user.patch("/api/schedules/report", {"paused": True})
    for run in runs(user):
        user.ended(run)
    position = until(lambda: admin.get(STREAM)["position"])
    return {
        "tokens": [each.token for each in (admin, user, program)],
        "waiting": {"id": waiting["id"], "surface": surface_of(waiting)},
        "artifact": artifact,
        "position": position,
        "readings": {kind: admin.items(f"/api/{kind}") for kind in LISTS},
    }


def check(http, contents, world):
    admin, user = (Caller(http, token) for token in contents["tokens"][:2])
    program = Asker(http, contents["tokens"][2])
    for kind, then in contents["readings"].items():
        assert as_far_as(admin.items(f"/api/{kind}"), then) == then, kind
    assert download(user, contents["artifact"]).content == FILE

    assert program.ask("refund", key="first")["result"] == "Refunded"
    program.call("refund")
    assert code_of(program.ask("refund")) == "denied"

    user.approve(contents["waiting"]["surface"])
    approved = program.resume(contents["waiting"], wait=WAIT)
    assert (approved["status"], approved["arguments"]) == ("run", {"account": 7})

    earlier = len(runs(user))
    user.patch("/api/schedules/report", {"paused": False})
    assert user.ended(runs(user, earlier + 1)[earlier])["output"] == "Heard Report"

    world.siem.until(lambda: world.siem.events)
    assert world.siem.positions[0] > contents["position"]
    assert admin.get("/api/audit/chain")["intact"]
