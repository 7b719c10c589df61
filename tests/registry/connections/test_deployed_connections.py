"""Connections through a restart, a change of the secret key, and workers that race."""

import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.deployment import Deployment


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("data")) as made:
        made.migrate()
        made.programs = [made.start(part) for part in ("api", "worker", "worker")]
        yield made


@pytest.fixture
def operator(deployment):
    return deployment.operator(deployment.programs[0])


def test_two_users_call_as_themselves_through_expiry_and_a_restart(
    deployment, set_up, alice, bob, remote
):
    set_up()
    alice.connect()
    waiting = bob.run("whoami")
    callback = remote.consent(bob.begin(), bob.login)

    keys = {
        "ORCHESTRATOR_OLD_SECRET_KEYS": deployment.settings["ORCHESTRATOR_SECRET_KEY"],
        "ORCHESTRATOR_SECRET_KEY": secrets.token_hex(32),
    }
    api = deployment.programs[0]
    for program in deployment.programs:
        program.kill()
    api.start()
    assert bob.http.get(callback).status_code == 303
    api.kill()
    for program in deployment.programs:
        program.environment |= keys
        program.start()
    assert bob.ended(waiting)["output"] == bob.login

    people = [alice, bob] * 6
    for expiries in (1, 2):
        remote.expire(alice.login)
        remote.expire(bob.login)
        with ThreadPoolExecutor(len(people)) as pool:
            outputs = list(pool.map(lambda person: person.run("whoami")["output"], people))
        assert outputs == [person.login for person in people]
        assert (remote.refreshes(alice.login), remote.refreshes(bob.login)) == (expiries, expiries)
    assert remote.calls.count(("whoami", alice.login)) == 12
    logs = "".join(program.log() for program in deployment.programs)
    assert not [token for token in remote.tokens if token in logs]
