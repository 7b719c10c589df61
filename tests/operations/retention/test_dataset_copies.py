"""Erasing a user reaches what datasets and evaluations copied from their runs."""

from tests.releases.evaluations.test_evaluations import parrot
from tests.releases.pipeline.test_releases import release
from tests.support.agents import Gate, say

ERASE = "/api/users/requester/content"


def dataset_of(admin, name, *runs):
    return admin.post("/api/datasets/import", {"name": name, "runIds": [r["id"] for r in runs]})


def evaluate(admin, agent, wait=60):
    return admin.post("/api/evaluations", {"agentId": agent, "datasetId": "suite"}, wait=wait)


def test_every_copy_goes_and_other_peoples_cases_stay(admin, user, add_agent, tables, mark):
    url = add_agent(parrot).url
    add_agent(say("Wrong"), name="failing")
    add_agent(parrot, name="deleted")
    cases = dataset_of(admin, "suite", user.run(mark), admin.run("Kept"))["cases"]
    renamed = [case | {"id": f"case {n}"} for n, case in enumerate(cases)]
    admin.patch("/api/datasets/suite", {"cases": renamed})
    failed, passed = evaluate(admin, "failing"), evaluate(admin, "deleted")
    replay = admin.items(f"/api/evaluations/{passed['id']}/cases")[0]
    dataset_of(admin, "second hand", {"id": replay["runId"]})
    admin.delete("/api/agents/deleted")
    assert release(admin, url, evalSuiteId="suite")["status"] == "promoted"

    admin.delete(ERASE)

    assert tables.holding(mark) == set()
    (dataset,) = admin.items("/api/datasets")
    assert [case["input"] for case in dataset["cases"]] == ["Kept"]
    results = admin.items(f"/api/evaluations/{failed['id']}/cases")
    assert [(each["input"], each["passed"]) for each in results] == [
        ("[erased]", False),
        ("Kept", False),
    ]


def test_an_evaluation_under_way_holds_the_erasure_up(admin, user, add_agent, tables, mark):
    gate = Gate()
    add_agent(parrot)
    add_agent([gate, say("Late")], name="slow")
    dataset_of(admin, "suite", user.run(mark))
    evaluation = evaluate(admin, "slow", wait=0)
    gate.wait_reached()

    assert evaluation["id"] in admin.delete(ERASE, expect=409)["detail"]

    gate.open()
    admin.get(f"/api/evaluations/{evaluation['id']}", wait=60)
    admin.delete(ERASE)
    assert tables.holding(mark) == set()
