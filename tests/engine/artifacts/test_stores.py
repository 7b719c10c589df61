"""Memory, limits and clean-up, with the bytes in PostgreSQL and in S3-compatible storage."""

import hashlib
import random
import socket
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from orchestrator_cli.embedded import Postgres
from tests.deployment.test_doctor import PATIENT, examine
from tests.engine.artifacts.minio import Minio, minio
from tests.operations.retention.conftest import Tables, until
from tests.support.artifacts import download, upload
from tests.support.processes import Program
from tests.support.stack import WAIT, connected

MIB = 2**20
BLOCK = random.randbytes(MIB)
LIMITS = {"ORCHESTRATOR_ARTIFACT_MAX_MIB": "101", "ORCHESTRATOR_ARTIFACT_QUOTA_MIB": "105"}


@dataclass
class Server:
    program: Program
    data_dir: Path
    bucket: Minio | None

    @property
    def tables(self):
        """PostgreSQL has a new port after each start."""
        return Tables(Postgres(self.data_dir).url_while_another_runs_it())

    def holds(self, id):
        if self.bucket:
            return self.bucket.holds(id)
        return bool(self.tables.rows("select 1 from artifact_blocks where artifact_id = $1", id))

    def has_nothing_of(self, id):
        return not (self.tables.rows("select 1 from artifacts where id = $1", id) or self.holds(id))

    def half_written(self):
        ((id,),) = until(
            lambda: self.tables.rows("select id from artifacts where status = 'writing'")
        )
        until(lambda: self.holds(id))
        return id


@pytest.fixture(scope="module", params=["postgres", "s3"])
def server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with ExitStack() as stack:
        bucket = stack.enter_context(minio(folder)) if request.param == "s3" else None
        settings = LIMITS | (bucket.settings if bucket else {})
        program = stack.enter_context(Program("serve", "--data-dir", folder / "ours", **settings))
        yield Server(program, folder / "ours", bucket)


@pytest.fixture
def admin(server):
    with connected(server.program.url, server.program.token) as operator:
        yield operator.tenant()
    assert "Traceback" not in server.program.log()


@contextmanager
def begun_upload(caller, declared_bytes, sent_mib=0):
    """Sends only the beginning of an upload, and gives its connection."""
    address = caller.http.base_url
    with socket.create_connection((address.host, address.port), WAIT) as connection:
        head = (
            f"POST /api/artifacts HTTP/1.1\r\nHost: {address.host}\r\n"
            f"Authorization: Bearer {caller.token}\r\nContent-Length: {declared_bytes}\r\n\r\n"
        )
        connection.sendall(head.encode() + BLOCK * sent_mib)
        yield connection


@contextmanager
def memory_rises_less_than(limit, pid):
    process, ended = psutil.Process(pid), threading.Event()
    samples = [process.memory_info().rss]

    def sample():
        while not ended.wait(0.005):
            samples.append(process.memory_info().rss)

    (thread := threading.Thread(target=sample)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
    print(f"Memory rose by {(max(samples) - samples[0]) / 1e6:.0f} MB")
    assert len(samples) > 5
    assert max(samples) - samples[0] < limit


def test_100_mb_go_up_and_come_down_in_under_50_mb_of_memory(server, user):
    pid, received = server.program.process.pid, hashlib.sha256()

    with memory_rises_less_than(50e6, pid):
        file = upload(user, (BLOCK for _ in range(100)), "video/mp4")
    path = f"/api/artifacts/{file['id']}/content"
    with (
        memory_rises_less_than(50e6, pid),
        user.http.stream("GET", path, headers=user.headers) as got,
    ):
        for piece in got.iter_bytes():
            received.update(piece)

    assert received.hexdigest() == file["sha256"] == hashlib.sha256(BLOCK * 100).hexdigest()
    part = download(user, file, {"Range": f"bytes={5 * MIB - 3}-{11 * MIB + 1}"})
    assert part.content == BLOCK[-3:] + BLOCK * 6 + BLOCK[:2]
    assert server.holds(file["id"])
    user.delete(f"/api/artifacts/{file['id']}")
    assert server.has_nothing_of(file["id"])


def test_a_file_past_the_limit_is_refused_before_its_body_is_sent(user):
    with begun_upload(user, 101 * MIB + 1) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_file_of_unknown_length_is_refused_as_it_passes_the_limit(server, user):
    refusal = upload(user, (BLOCK for _ in range(102)), expect=413)

    assert "A file may have 101 MiB" in refusal["detail"]
    assert server.tables.rows("select id from artifacts where status <> 'ready'") == []


def test_an_upload_under_way_holds_its_quota_and_leaves_nothing_if_it_breaks(server, admin, user):
    with begun_upload(user, 100 * MIB, sent_mib=6):
        id = server.half_written()
        for content in (BLOCK * 6, (BLOCK for _ in range(6))):
            assert upload(user, content, expect=413)["code"] == "quota_exceeded"
        for mib, status in ((6, 413), (5, 204)):
            user.post("/api/artifacts/check", {"sizeBytes": mib * MIB}, expect=status)
        upload(user, (BLOCK for _ in range(5)))
        upload(admin, BLOCK * 6)
        user.get(f"/api/artifacts/{id}", expect=404)

    until(lambda: server.has_nothing_of(id))
    upload(user, BLOCK * 6)


def test_erasure_and_expiry_remove_the_bytes(server, admin, user):
    app = admin.user("app", "service")
    erased, kept = (upload(app, b"A letter", onBehalfOf=name) for name in ("ada", "bob"))
    brief = upload(user, b"A note", ttlSeconds=0.01)

    assert admin.delete("/api/users/ada/content")["artifacts"] == 1

    assert download(app, erased).status_code == 404
    until(lambda: server.has_nothing_of(erased["id"]) and server.has_nothing_of(brief["id"]))
    assert download(app, kept).content == b"A letter"


def test_a_crash_loses_no_file_and_leaves_no_bytes_behind(server, admin, user):
    kept, erased = upload(user, b"Kept"), upload(admin, b"Erased")
    with begun_upload(user, 100 * MIB, sent_mib=6):
        id = server.half_written()
        admin.delete("/api/users/admin/content")
        server.program.kill()
    server.program.start()

    assert server.holds(id)
    lease_ends = "update artifacts set purge_at = purge_at - interval '10 min' where id = $1"
    server.tables.rows(lease_ends, id)

    until(lambda: server.has_nothing_of(id) and server.has_nothing_of(erased["id"]))
    assert download(user, kept).content == b"Kept"


@pytest.mark.parametrize("server", ["s3"], indirect=True)
def test_a_server_that_cannot_reach_the_bucket_says_so_and_deletes_later(server, admin, user):
    def restart(environment):
        server.program.stop()
        server.program.environment = environment
        server.program.start()

    in_bucket, with_bucket = upload(user, b"In the bucket"), server.program.environment
    restart({name: value for name, value in with_bucket.items() if "_S3_" not in name})
    in_postgres = upload(user, b"In PostgreSQL")
    assert "ORCHESTRATOR_S3_BUCKET" in download(user, in_bucket).json()["detail"]

    restart(with_bucket | {"ORCHESTRATOR_S3_SECRET_ACCESS_KEY": "a-wrong-secret"})
    assert upload(user, b"New", expect=503)["code"] == "storage_unavailable"
    assert download(user, in_bucket).status_code == 503
    user.delete(f"/api/artifacts/{in_bucket['id']}")
    assert server.holds(in_bucket["id"])
    assert "SignatureDoesNotMatch" in server.program.log()
    assert "a-wrong-secret" not in server.program.log()

    restart(with_bucket)
    server.tables.rows("update artifacts set purge_at = purge_at - interval '1 min'")
    until(lambda: server.tables.rows("select id from artifacts where status <> 'ready'") == [])
    assert server.has_nothing_of(in_bucket["id"])
    assert download(user, in_postgres).content == b"In PostgreSQL"


@pytest.mark.parametrize("server", ["s3"], indirect=True)
def test_doctor_checks_the_bucket(server, user):
    def finding(settings):
        found = examine(settings, "--data-dir", server.data_dir, *PATIENT)["files"]
        return f"{found['status']}: {found['detail']}"

    upload(user, b"In the bucket")
    right = server.bucket.settings

    assert finding(right) == "ok: They are kept in s3://files, which answers."
    refused = finding(right | {"ORCHESTRATOR_S3_SECRET_ACCESS_KEY": "a-wrong-secret"})
    assert refused.startswith("wrong: s3://files cannot be listed")
    assert "SignatureDoesNotMatch" in refused
    assert finding({}) == "wrong: Files are in s3://files, which these settings do not name."
