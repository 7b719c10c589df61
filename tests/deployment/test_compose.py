"""docker-compose.yml as Compose itself resolves it. Nothing here needs a Docker engine."""

import json
import os
import shutil
import subprocess

import pytest

from orchestrator_cli.embedded import Program, Temporal, locate
from tests.support.paths import ROOT

SECRETS = {
    "POSTGRES_PASSWORD": "p" * 32,
    "ORCHESTRATOR_SECRET_KEY": "k" * 32,
    "ORCHESTRATOR_ADMIN_TOKEN": "t" * 32,
}


def compose_config(variables, folder=ROOT, env_file=".env.example"):
    compose = locate(Program("docker-compose", "docker-compose", 5))
    command = [compose, "--env-file", env_file, "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services():
    result = compose_config({**SECRETS, "ORCHESTRATOR_TEMPORAL_NAMESPACE": "production"})
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("missing", SECRETS)
def test_no_secret_has_a_default(missing):
    result = compose_config({name: value for name, value in SECRETS.items() if name != missing})

    assert result.returncode != 0
    assert missing in result.stderr
    assert "openssl rand" in result.stderr


def test_only_the_api_is_published_and_only_on_loopback(services):
    published = [
        (name, port["host_ip"], port["published"])
        for name, service in services.items()
        for port in service.get("ports", [])
    ]

    assert published == [("api", "127.0.0.1", "4000")]


def test_every_service_is_either_health_checked_or_waited_for_to_finish(services):
    checked = {name for name, service in services.items() if "healthcheck" in service}
    jobs = {
        name
        for service in services.values()
        for name, dependency in service.get("depends_on", {}).items()
        if dependency["condition"] == "service_completed_successfully"
    }

    assert checked == {"api", "worker", "postgres", "temporal"}
    assert jobs == set(services) - checked


def test_any_setting_in_the_env_file_reaches_the_processes(tmp_path):
    shutil.copy(ROOT / "docker-compose.yml", tmp_path)
    written = {**SECRETS, "ORCHESTRATOR_LOG_LEVEL": "debug"}
    (tmp_path / ".env").write_text("".join(f"{name}={value}\n" for name, value in written.items()))

    services = json.loads(compose_config({}, tmp_path, ".env").stdout)["services"]

    for name in ("api", "worker"):
        assert services[name]["environment"]["ORCHESTRATOR_LOG_LEVEL"] == "debug"


def test_every_client_of_postgres_has_its_password(services):
    password = services["postgres"]["environment"]["POSTGRES_PASSWORD"]

    assert services["temporal"]["environment"]["POSTGRES_PWD"] == password
    assert services["temporal-schema"]["environment"]["SQL_PASSWORD"] == password
    for name in ("api", "worker", "migrate"):
        assert (
            f":{password}@postgres:" in services[name]["environment"]["ORCHESTRATOR_DATABASE_URL"]
        )


def test_the_namespace_job_creates_the_workers_namespace_and_can_run_again(services, tmp_path):
    job = services["temporal-namespace"]
    command = [part.replace("$$", "$") for part in job["entrypoint"] + job["command"]]
    temporal = Temporal(tmp_path)
    temporal.start()
    environment = {
        **job["environment"],
        "TEMPORAL_ADDRESS": temporal.address,
        "PATH": f"{locate(Temporal.program).parent}{os.pathsep}{os.defpath}",
        "HOME": str(tmp_path),
    }
    try:
        first, second = [
            subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
            for _ in range(2)
        ]
    finally:
        temporal.stop()

    namespace = services["worker"]["environment"]["ORCHESTRATOR_TEMPORAL_NAMESPACE"]
    assert f"Namespace {namespace} successfully registered" in first.stdout
    assert "successfully registered" not in second.stdout


def test_a_new_cluster_gets_enough_history_shards_to_grow(services):
    chosen = json.loads(compose_config({**SECRETS, "TEMPORAL_HISTORY_SHARDS": "64"}).stdout)

    assert services["temporal"]["environment"]["NUM_HISTORY_SHARDS"] == "512"
    assert chosen["services"]["temporal"]["environment"]["NUM_HISTORY_SHARDS"] == "64"
