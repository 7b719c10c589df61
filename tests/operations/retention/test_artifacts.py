"""Files follow the retention of the runs that name and make them."""

import asyncio

import pytest

from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.principals import Origin
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.artifacts.writing import MIB, ArtifactLimits
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator_cli.embedded import Postgres
from tests.operations.retention.conftest import until
from tests.operations.retention.test_lifetimes import NOTHING, erased, make_due
from tests.support.agents import say
from tests.support.artifacts import download, naming, upload


@pytest.fixture
def save(serve, tables):
    """Saves a file for a run, as its driver would."""

    async def saving(origin, purpose):
        database = Database(Postgres(serve.data_dir).url_while_another_runs_it())
        artifacts = Artifacts(database, Keyring("unused"), serve.url, ArtifactLimits(MIB, MIB))
        try:
            return (await artifacts.save(origin, b"Made", "text/plain", None, purpose)).id
        finally:
            await database.close()

    def for_run(run, purpose):
        query = (
            "select tenant_id, id, root_run_id, owner_id, user_id, chain from runs where id = $1"
        )
        return asyncio.run(saving(Origin(*tables.rows(query, run["id"])[0]), purpose))

    return for_run


def test_an_upload_goes_with_the_last_run_that_names_it(user, add_agent, tables, mark):
    add_agent(say("Read"), retention=NOTHING)
    add_agent(say("Read"), name="keeper")
    brief, shared = upload(user, b"Once", filename=mark), upload(user, b"Twice")
    unused = upload(user, b"Never")
    user.run(naming(shared), "keeper")

    erased(user, user.run([*naming(brief), *naming(shared)]))

    assert user.items("/api/artifacts") == [unused, shared]
    assert tables.holding(mark) == set()
    blocks = "select 1 from artifact_blocks where artifact_id = $1"
    until(lambda: not tables.rows(blocks, brief["id"]))


def test_an_upload_outlasts_its_runs_if_it_has_a_lifetime_or_its_user_schedules_it(
    admin, user, add_agent
):
    add_agent(say("Read"), retention=NOTHING)
    lasting = upload(user, b"For an hour", ttlSeconds=3600)
    scheduled, borrowed = upload(user, b"Each year"), upload(user, b"Not the administrator's")
    for person, file in ((user, scheduled), (admin, borrowed)):
        yearly = {"agentId": "agent", "cron": "@yearly", "paused": True, "input": naming(file)}
        person.post("/api/schedules", yearly | {"name": file["id"]})

    erased(user, user.run([*naming(lasting), *naming(scheduled), *naming(borrowed)]))

    assert user.items("/api/artifacts") == [scheduled, lasting]


def test_an_upload_that_a_json_input_names_goes_with_its_users_run(admin, user, add_agent):
    add_agent(say("Read"), retention=NOTHING)
    own, others = upload(user, b"Mine"), upload(admin, b"Theirs")

    erased(user, user.run({"files": [{"artifactId": each["id"]} for each in (own, others, own)]}))

    assert admin.items("/api/artifacts") == [others]


@pytest.mark.parametrize(
    ("retention", "extent", "keeps_output"),
    [
        ({"mode": "none"}, "all", False),
        ({"mode": "result"}, "all_but_result", True),
        ({"mode": "none", "artifactTtlSeconds": 600}, "all", True),
    ],
)
def test_what_a_run_made_follows_its_mode(
    admin, user, add_agent, tables, save, retention, extent, keeps_output
):
    add_agent(say("Done"), retention=retention)
    run = user.run()
    output, result = save(run, Purpose.OUTPUT), save(run, Purpose.TOOL_RESULT)
    assert [each["id"] for each in user.items("/api/artifacts", runId=run["id"])] == [
        result,
        output,
    ]

    make_due(tables, run, "2 min")
    erased(user, run, extent)

    assert [each["id"] for each in user.items("/api/artifacts")] == [output] * keeps_output
    admin.delete("/api/users/requester/content")
    assert download(user, {"id": output}).status_code == 404


def test_whoever_reuses_a_deleted_users_id_gets_none_of_their_files(admin, user):
    file = upload(user, b"Private")
    admin.delete("/api/users/requester")

    assert download(admin.user("requester"), file).status_code == 404
    assert admin.get(f"/api/artifacts/{file['id']}")["ownerId"].startswith("deleted:requester:")
