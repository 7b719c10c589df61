"""The limit on a caller's calls that wait for people."""

from orchestrator.engine.calls.open_calls import MAX_WAITING
from orchestrator_cli.embedded import Postgres
from tests.infra.audit.test_audit import execute
from tests.support.caller import asker, code_of, function, surface_of
from tests.support.stack import WAIT

# Copies of a waiting run stand in for calls, which would take minutes to make.
# Their `seq` is negative, so that the search for lost workflows passes over them.
COPY = """insert into runs
select (jsonb_populate_record(runs, jsonb_build_object(
    'id', id || '-copy-' || n, 'number', number + n,
    'seq', -n))).*
from runs, generate_series(1, {count}) n where id = '{id}'"""


def test_at_the_limit_only_calls_that_would_wait_are_refused(serve, admin, user):
    admin.post("/api/agents", {"name": "agent"})
    function(admin, "pay", asks=True)
    function(admin, "look")
    program, url = asker(admin), Postgres(serve.data_dir).url_while_another_runs_it()
    first = program.ask("pay", {"n": 1})
    execute(url, COPY.format(id=first["runId"], count=MAX_WAITING - 2))
    try:
        last = program.ask("pay", {"n": 2})
        assert surface_of(last)

        assert code_of(program.ask("pay", {"n": 3})) == "rate_limited"
        assert program.call("look")["result"] == "done"

        assert code_of(program.post(f"/api/calls/{last['id']}/cancel", wait=WAIT)) == "cancelled"
        assert surface_of(program.ask("pay", {"n": 4}))
    finally:
        execute(url, f"delete from runs where id like '{first['runId']}-copy-%'")
