"""The chain and its exports, on API processes with no worker, and a database that tests damage."""

import asyncio
import csv
import io
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import asyncpg
import pytest
from cryptography.exceptions import InvalidSignature
from sqlalchemy.event import listen

from orchestrator.domain.clock import now
from orchestrator.infra.audit.chain_reader import ChainReader, Span
from orchestrator.infra.audit.checkpoints import Checkpoints
from orchestrator.infra.audit.hashing import link_hash
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator_cli.embedded.programs import POSTGRES, locate
from tests.cli.shell import Shell
from tests.support.agents import call, echo_results
from tests.support.deployment import Deployment
from tests.support.paths import ROOT
from tests.support.processes import Program
from tests.support.stack import Caller, connected

GUARDED = ("audit_events", "audit_chain", "audit_checkpoints")
INSERT = """
    insert into audit_events (id, tenant_id, type, actor, at, data)
    select gen_random_uuid(), '{tenant}', 'config:change', '{actor}', {at},
        json_build_object('n', n)
    from generate_series(1, {count}) n
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("audit")) as deployment:
        apis = [deployment.start("api"), deployment.start("api")]
        first, second = map(deployment.operator, apis)
        url = deployment.servers.database_url
        yield SimpleNamespace(first=first, second=second, url=url, settings=deployment.settings)
        assert not any("Traceback" in api.log() for api in apis), [api.log() for api in apis]


class Trail:
    """A new tenant's. `elsewhere` asks a process that has no memory of it."""

    def __init__(self, site):
        self.url = site.url
        self.admin = site.first.tenant()
        self.elsewhere = Caller(site.second.http, self.admin.token)
        self.tenant = exported(self.admin)[-1]["tenantId"]

    def insertion(self, count=1, at="now()", actor="admin"):
        return INSERT.format(tenant=self.tenant, count=count, at=at, actor=actor)

    def add(self, *arguments, **options):
        execute(self.url, self.insertion(*arguments, **options))

    def tamper(self, sql):
        off = "".join(f"alter table {table} disable trigger append_only;" for table in GUARDED)
        on = off.replace("disable", "enable always")
        execute(self.url, f"{off} {sql.replace('MINE', f'tenant_id = {self.tenant!r}')}; {on}")


@pytest.fixture
def trail(site):
    return Trail(site)


def execute(url, sql):
    async def run():
        connection = await asyncpg.connect(url)
        try:
            await connection.execute(sql)
        finally:
            await connection.close()

    asyncio.run(run())


def export_text(caller, **params):
    response = caller.send("GET", "/api/audit/export", **params)
    assert response.status_code == 200, response.text
    return response.text


def exported(caller, **params):
    return [json.loads(line) for line in export_text(caller, **params).splitlines()]


def verify_as_documented(caller, text):
    page = (ROOT / "docs/reference/audit-format.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], verifier := {})
    verifier["verify"](text, caller.get("/.well-known/jwks.json")["keys"][0])


def verified(caller, **params):
    verify_as_documented(caller, text := export_text(caller, **params))
    return [json.loads(line) for line in text.splitlines()[:-1]]


def assert_broken(caller, **params):
    response = caller.send("GET", "/api/audit/export", **params)
    assert json.loads(response.text.splitlines()[-1])["code"] == "chain_broken"
    assert '"signature"' not in response.text
    assert caller.get("/api/audit/chain", **params)["intact"] is False


def test_a_worker_seals_a_run_and_the_documented_verifier_checks_it(operator, admin, add_agent):
    arguments = {"amount": 1.0, "memo": "é\u2028😀\0\x7f", "big": 2**70}
    add_agent(call("pay", arguments), echo_results)
    run = admin.run()

    while (state := admin.get("/api/audit/chain"))["unsealed"]:
        pass
    events = verified(admin)

    assert [e["id"] for e in events] == [e["id"] for e in admin.audit()]
    assert [e["at"] for e in events if e["runId"]] == [e["at"] for e in admin.audit(run)]
    assert [e["arguments"] for e in events if "arguments" in e] == [arguments]
    assert state["intact"]
    assert (state["length"], state["head"]) == (len(events), events[-1]["hash"])
    assert state["lastCheckpoint"]["hash"] == state["head"]
    with pytest.raises(AssertionError):
        verify_as_documented(admin, export_text(admin).replace('"amount":1.0', '"amount":2.0'))
    with pytest.raises(InvalidSignature):
        verify_as_documented(admin, export_text(admin).replace('"signature":"', '"signature":"A'))


def test_processes_that_seal_at_once_build_one_gapless_chain(trail):
    before = trail.admin.get("/api/audit/chain")["length"]
    trail.add(1200)
    assert trail.admin.get("/api/audit/chain")["unsealed"] == 1200

    with ThreadPoolExecutor() as pool:
        one, *others = pool.map(verified, [trail.admin, trail.elsewhere] * 2)

    assert others == [one] * 3
    assert [event["position"] for event in one] == list(range(1, before + 1201))
    assert [event["data"]["n"] for event in one[before:]] == list(range(1, 1201))


def test_an_open_transaction_holds_nothing_up_and_its_event_is_sealed_later(trail):
    with asyncio.Runner() as runner:
        slow = runner.run(asyncpg.connect(trail.url))
        runner.run(slow.execute(f"begin; {trail.insertion(actor='slow')}"))
        trail.add(actor="quick")
        meanwhile = verified(trail.admin)
        runner.run(slow.execute("commit"))
        runner.run(slow.close())

    assert meanwhile[-1]["actor"] == "quick"
    assert [event["actor"] for event in verified(trail.admin)[-2:]] == ["quick", "slow"]


@pytest.mark.parametrize("table", GUARDED)
def test_the_database_refuses_to_change_the_trail(trail, table):
    for change in (
        f"update {table} set tenant_id = ''",
        f"delete from {table}",
        f"truncate {table}",
    ):
        for role in ("origin", "replica"):
            with pytest.raises(asyncpg.InsufficientPrivilegeError, match="append-only"):
                execute(trail.url, f"set session_replication_role = {role}; {change}")


def day(number):
    return f"2100-01-0{number}T00:00:00Z"


def test_a_span_verifies_alone_and_holds_its_latecomers(trail):
    for number in (1, 2, 4, 3, 5, 6, 7):
        trail.add(at=repr(day(number)), actor=number)
        exported(trail.admin)

    def actors(since, until):
        return [e["actor"] for e in verified(trail.admin, **{"from": day(since), "to": day(until)})]

    assert actors(2, 3) == ["2"]
    assert actors(2, 4) == ["2", "4", "3"]
    assert actors(6, 9) == ["6", "7"]
    assert actors(8, 9) == actors(2, 2) == []
    trail.admin.get("/api/audit/export", expect=422, **{"from": day(2), "to": day(1)})
    trail.admin.get("/api/audit/export", expect=422, format="xlsx")

    trail.tamper(f"update audit_events set at = '{day(9)}' where MINE and actor = '3'")
    assert_broken(trail.admin, **{"from": day(2), "to": day(4)})
    assert actors(6, 8) == ["6", "7"]


LAST = "(select max(position) from audit_checkpoints where MINE)"
DROP_EVENT = "delete from audit_events where MINE and actor = 'last';"
DROP_LINK = f"delete from audit_chain where MINE and position = {LAST};"
DROP_CHECKPOINT = f"delete from audit_checkpoints where MINE and position = {LAST};"


@pytest.mark.parametrize(
    "damage",
    [
        "update audit_events set actor = 'other' where MINE and actor = 'middle'",
        "delete from audit_events where MINE and actor = 'middle'",
        "delete from audit_chain where MINE and position = 1",
        "update audit_chain set sealed_at = now() where MINE",
        "update audit_checkpoints set hash = '' where MINE",
        "update audit_checkpoints set signature = 'forged' where MINE",
        "delete from audit_checkpoints where MINE",
        DROP_EVENT + DROP_LINK,
        DROP_LINK + DROP_CHECKPOINT,
    ],
)
def test_a_damaged_chain_is_never_signed_for(trail, damage):
    for actor in ("middle", "last"):
        trail.add(actor=actor)
        exported(trail.admin)

    trail.tamper(damage)
    trail.add()

    assert_broken(trail.elsewhere)


def test_history_rewritten_with_matching_hashes_is_never_signed_for(trail):
    trail.add(actor="guilty")
    exported(trail.admin)
    trail.add()
    *_, changed, following, _ = exported(trail.admin)
    forged = link_hash(changed | {"actor": "innocent"})
    at = f"where MINE and position = {changed['position']}"

    trail.tamper(f"""
        update audit_events set actor = 'innocent' where MINE and actor = 'guilty';
        update audit_chain set hash = '{forged}' {at};
        update audit_checkpoints set hash = '{forged}' {at}""")
    assert_broken(trail.admin)
    head = link_hash(following | {"previous": forged})
    trail.tamper(f"""
        update audit_chain set hash = '{head}' {at} + 1;
        update audit_checkpoints set hash = '{head}' {at} + 1""")
    assert_broken(trail.elsewhere)


def test_a_process_refuses_a_rollback_of_what_it_has_seen(trail):
    trail.add(actor="last")
    exported(trail.admin)

    trail.tamper(DROP_EVENT + DROP_LINK + DROP_CHECKPOINT)

    assert_broken(trail.admin)


@pytest.mark.parametrize("name", ["trail.jsonl", "trail.csv"])
def test_a_failed_export_leaves_the_earlier_file(trail, tmp_path, name):
    shell, file = Shell.of(trail.admin), tmp_path / name
    trail.add(actor="middle")
    shell("audit", "export", "-o", file)
    earlier = file.read_bytes()
    trail.tamper("delete from audit_events where MINE and actor = 'middle'")

    assert "was removed" in shell("audit", "export", "-o", file, expect=1)

    assert (list(tmp_path.iterdir()), file.read_bytes()) == ([file], earlier)
    file.write_text(export_text(trail.admin))
    assert "export failed" in shell("audit", "verify", file, expect=1)


def test_arguments_can_be_erased_but_not_changed(trail):
    digest = "encode(sha256('salt{\"amount\":5}'), 'hex')"
    insertion = trail.insertion(actor="agent").replace("'n', n", f"'argumentDigest', {digest}")
    execute(
        trail.url,
        f"""with event as ({insertion} returning id)
        insert into audit_arguments (event_id, is_first, salt, arguments)
        select id, true, 'salt', '{{"amount": 5}}' from event""",
    )
    event = verified(trail.admin)[-1]
    assert event.pop("arguments") == {"amount": 5}

    this = f"where event_id = '{event['id']}'"
    execute(trail.url, f"update audit_arguments set arguments = '{{}}' {this}")
    assert_broken(trail.admin)
    execute(trail.url, f"delete from audit_arguments {this}")
    assert verified(trail.admin)[-1] | {"salt": "salt"} == event


def test_csv_holds_no_formula(trail):
    actors = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1+1", "\r=1+1", " =1+1"]
    for actor in actors:
        trail.add(actor=actor)

    text = export_text(trail.admin, format="csv").removeprefix("\ufeff")

    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert [row["actor"] for row in rows[-len(actors) :]] == [f"'{actor}" for actor in actors]
    assert [(row["hash"], json.loads(row["data"])) for row in rows] == [
        (event["hash"], event["data"]) for event in verified(trail.admin)
    ]


def test_the_chain_goes_on_after_a_dump_and_restore(site, trail):
    trail.add(actor="before")
    programs, copy = locate(POSTGRES).parent, site.url.removesuffix("postgres") + "restored"
    execute(site.url, "create database restored")
    dump = subprocess.check_output([programs / "pg_dump", "--format=custom", site.url])
    subprocess.run([programs / "pg_restore", "--dbname", copy], input=dump, check=True)
    execute(copy, trail.insertion(actor="after"))

    with (
        Program("api", **site.settings | {"ORCHESTRATOR_DATABASE_URL": copy}) as api,
        connected(api.url, trail.admin.token) as admin,
    ):
        assert [event["actor"] for event in verified(admin)[-2:]] == ["before", "after"]


def rows_handled(plan):
    each = plan["Actual Rows"] + sum(n for name, n in plan.items() if name.startswith("Rows Rem"))
    return each * plan["Actual Loops"] + sum(map(rows_handled, plan.get("Plans", [])))


def test_checking_a_span_is_linear_while_postgresql_knows_nothing_of_the_tenant(site):
    events, known = 400, Trail(site)
    known.add(events)
    exported(known.admin)
    execute(site.url, "analyze audit_events, audit_chain")
    trail = Trail(site)
    trail.add(events)
    exported(trail.admin)

    async def plans():
        database, queries = Database(site.url), []
        checkpoints = Checkpoints(Keyring(site.settings["ORCHESTRATOR_SECRET_KEY"]))
        async with database.reading() as tx:
            last = await checkpoints.last(tx, trail.tenant)
        listen(
            database.engine.sync_engine,
            "before_cursor_execute",
            lambda *it: queries.append(it[2:4]),
        )
        async for _ in ChainReader(database, checkpoints, last, Span(to=now())).batches():
            pass
        await database.close()
        connection = await asyncpg.connect(site.url)
        found = [
            await connection.fetchval(f"explain (analyze, format json) {sql}", *values)
            for sql, values in queries
        ]
        await connection.close()
        return [json.loads(each)[0]["Plan"] for each in found]

    assert events < max(map(rows_handled, asyncio.run(plans()))) < events**2 / 4
