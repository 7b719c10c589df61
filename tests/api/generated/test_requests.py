"""No request that Schemathesis makes from the OpenAPI document may cause a 500.

`FUZZ_EXAMPLES=50` searches for longer, and `FUZZ_SEED` elsewhere.
"""

import hashlib
import json
import os
import random
import re
import subprocess
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.api.routes import PRIVATE
from tests.api.test_routes import ROUTES, private_ids  # noqa: F401
from tests.support.openapi import COMMITTED
from tests.support.processes import Program

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 3))
SEED = os.environ.get("FUZZ_SEED", "1")
PYTHON = COMMITTED.with_name(".venv-schemathesis") / "bin/python"
GENERATOR = Path(__file__).with_name("generate.py")
KEPT = PYTHON.parents[1] / "generated-requests.txt"
ADDRESS_FIELD = re.compile(r"ur[li]$|issuer", re.I)
REFERENCE_FIELD = re.compile(r"(agent|caller|tool|skill|user)Id|approvalPolicy")


@pytest.fixture(scope="module")
def serve(tmp_path_factory, tools, agents):
    """It may connect to this test's own servers, and to nothing else."""
    ours = ",".join(server.url.split("/")[2] for server in (tools, agents))
    folder = tmp_path_factory.mktemp("generated")
    with Program("serve", "--data-dir", folder, ORCHESTRATOR_OUTBOUND_ALLOW=ours) as program:
        yield program


@pytest.fixture
def generated(tmp_path):
    """The same inputs generate the same requests, so the last ones are kept and sent again."""
    assert PYTHON.exists(), "`make test` creates .venv-schemathesis"
    inputs = (GENERATOR, GENERATOR.with_name("requirements.lock"), COMMITTED)
    digest = hashlib.sha256(repr([EXAMPLES, SEED, *map(Path.read_bytes, inputs)]).encode())
    header = f"{digest.hexdigest()}\n".encode()
    if not (KEPT.exists() and KEPT.read_bytes().startswith(header)):
        command = [PYTHON, GENERATOR, COMMITTED, str(EXAMPLES), SEED]
        KEPT.write_bytes(header + subprocess.check_output(command, cwd=tmp_path))
    return map(json.loads, KEPT.read_bytes().splitlines()[1:])


def tamed(value, address, refers, field=""):
    """Every address becomes ours, so that no generated name is even looked up. With `refers`,
    references name things that exist, which takes a request past the first checks."""
    match value:
        case dict():
            is_model = {"provider", "name"} <= value.keys()
            fields = value | ({"baseUrl": address} if is_model else {})
            return {name: tamed(each, address, refers, name) for name, each in fields.items()}
        case list():
            return [tamed(each, address, refers, field) for each in value]
        case str() if ADDRESS_FIELD.search(field) or re.search(r"https?:", value, re.I):
            return address
        case str() if refers and REFERENCE_FIELD.fullmatch(field):
            return PRIVATE
    return value


def fitted(query):
    """httpx sends no query of over 64 KiB, which long text reaches once it is escaped."""
    if len(urlencode(query, doseq=True)) < 2**16:
        return query
    return {name: str(value)[:1000] for name, value in query.items()}


@pytest.mark.timeout(120 * EXAMPLES)
def test_no_generated_request_is_our_fault(generated, admin, tools, private_ids):  # noqa: F811
    chance, faults, succeeded = random.Random(SEED), [], set()

    for case in generated:
        route, refers = f"{case['method']} {case['path']}", chance.random() < 0.75
        id = private_ids.get([*case["path"].split("/"), ""][2], PRIVATE)
        names = {name: private_ids.get(name, id) for name in re.findall(r"{(\w+)}", route)}
        query = fitted(tamed(case["query"], tools.url, refers))
        body = tamed(case["body"], tools.url, refers)
        headers = {name: str(v).strip().encode("latin-1") for name, v in case["headers"].items()}
        with admin.http.stream(
            case["method"],
            case["path"].format_map(names if refers else names | case["names"]),
            params={name: value for name, value in query.items() if name != "wait"},
            content=None if body is None else json.dumps(body),
            headers=headers | admin.headers | {"X-Requested-With": "portal"},
        ) as response:
            if response.is_server_error:
                faults.append(f"{response.status_code} {route} {response.url} {body!a:.600}")
            elif response.is_success:
                succeeded.add(route)

    assert not faults, "\n".join(faults)
    assert len(succeeded) > len(ROUTES) / 2, "Most requests stop at the door"
