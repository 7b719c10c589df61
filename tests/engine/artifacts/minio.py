"""A real S3-compatible server, which checks signatures and digests."""

import subprocess
from contextlib import closing, contextmanager
from dataclasses import dataclass

import botocore.session
import httpx

from agentic_sdk.cli.ports import ReservedPort
from orchestrator_cli.embedded import Program, locate
from tests.operations.retention.conftest import until
from tests.support.stack import NO_TLS

BUCKET, KEY_ID, SECRET = "files", "test-key", "a-secret-for-tests"


@dataclass
class Minio:
    url: str
    client: object

    @property
    def settings(self):
        return {
            "ORCHESTRATOR_S3_BUCKET": BUCKET,
            "ORCHESTRATOR_S3_ENDPOINT_URL": self.url,
            "ORCHESTRATOR_S3_ACCESS_KEY_ID": KEY_ID,
            "ORCHESTRATOR_S3_SECRET_ACCESS_KEY": SECRET,
        }

    def holds(self, id):
        """Whether the artifact has an object, or the parts of an unfinished one."""
        where = {"Bucket": BUCKET, "Prefix": f"artifacts/{id}"}
        objects = self.client.list_objects_v2(**where).get("Contents")
        return bool(objects or self.client.list_multipart_uploads(**where).get("Uploads"))


@contextmanager
def minio(folder):
    address = f"127.0.0.1:{(port := ReservedPort()).number}"
    url = f"http://{address}"
    command = [locate(Program("minio", "minio-server", 2025)), "server", folder / "data"]
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY_ID,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
    }

    def is_ready():
        assert process.poll() is None, f"MinIO did not start on port {port.number}"
        try:
            return httpx.get(f"{url}/minio/health/cluster", verify=NO_TLS).is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen([*command, "--address", address, "--quiet"], env=environment) as process:
        try:
            until(is_ready)
            keys = {"aws_access_key_id": KEY_ID, "aws_secret_access_key": SECRET}
            client = botocore.session.get_session().create_client("s3", endpoint_url=url, **keys)
            with closing(client):
                client.create_bucket(Bucket=BUCKET)
                yield Minio(url, client)
        finally:
            process.kill()
