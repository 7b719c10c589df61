"""Keeps the bytes of artifacts in a bucket of S3-compatible storage."""

import asyncio
import base64
import hashlib
import logging
from collections.abc import AsyncGenerator, AsyncIterable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from orchestrator.engine.artifacts.errors import StorageUnavailable, no_such_artifact
from orchestrator.engine.artifacts.stores import BLOCK_BYTES, in_blocks
from orchestrator.engine.artifacts.tables import Artifact

logger = logging.getLogger(__name__)

PART_BYTES = 5 * 2**20
"""The least that S3 takes. With its 10,000 parts, a file can have 50,000 MiB."""
_THREADS = 16
_FOLDER = "artifacts/"


@dataclass(frozen=True)
class Bucket:
    name: str
    endpoint_url: str | None = None
    region: str | None = None
    access_key_id: str | None = None
    secret_access_key: str | None = field(default=None, repr=False)


class S3Store:
    """Botocore blocks, so it has threads of its own: a slow bucket then delays nothing else."""

    def __init__(self, bucket: Bucket, *, seconds: float = 30, attempts: int = 3):
        # Importing it takes time and memory, which a server without a bucket is spared.
        import botocore.config
        import botocore.exceptions
        import botocore.session

        self.name = f"s3://{bucket.name}"
        self._bucket = bucket.name
        self._faults = (botocore.exceptions.BotoCoreError, botocore.exceptions.ClientError)
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="s3")
        self._client = botocore.session.get_session().create_client(
            "s3",
            endpoint_url=bucket.endpoint_url,
            region_name=bucket.region,
            aws_access_key_id=bucket.access_key_id,
            aws_secret_access_key=bucket.secret_access_key,
            config=botocore.config.Config(
                connect_timeout=min(seconds, 5),
                read_timeout=seconds,
                retries={"mode": "standard", "total_max_attempts": attempts},
                max_pool_connections=_THREADS,
                # Many compatible servers know neither bucket subdomains nor the newer checksums.
                s3={"addressing_style": "path" if bucket.endpoint_url else "auto"},
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            ),
        )

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    async def write(self, artifact: Artifact, data: AsyncIterable[bytes]) -> None:
        key = _key(artifact)
        upload: dict[str, str] = {}
        parts: list[dict[str, Any]] = []
        async for block in in_blocks(data, PART_BYTES):
            md5 = base64.b64encode(hashlib.md5(block, usedforsecurity=False).digest()).decode()
            body = {"Key": key, "Body": block, "ContentMD5": md5}
            if not upload and len(block) < PART_BYTES:
                await self._ask("put_object", **body)
                return
            if not upload:
                upload["UploadId"] = (await self._ask("create_multipart_upload", Key=key))[
                    "UploadId"
                ]
            number = len(parts) + 1
            stored = await self._ask("upload_part", **body, **upload, PartNumber=number)
            parts.append({"PartNumber": number, "ETag": stored["ETag"]})
        if upload:
            whole = {"Parts": parts}
            await self._ask("complete_multipart_upload", Key=key, **upload, MultipartUpload=whole)

    async def read(self, artifact: Artifact, start: int, end: int) -> AsyncGenerator[bytes]:
        """Each part is a request of its own, so a slow client holds no connection."""
        for at in range(start, end, PART_BYTES):
            span = f"bytes={at}-{min(at + PART_BYTES, end) - 1}"
            blocks = await self._in_thread(partial(self._get, _key(artifact), span))
            if blocks is None:
                raise no_such_artifact(artifact.id)
            while blocks:
                yield blocks.pop(0)

    async def remove(self, artifact: Artifact) -> None:
        key = _key(artifact)
        unfinished = await self._ask("list_multipart_uploads", Prefix=key)
        for upload in unfinished.get("Uploads", ()):
            await self._ask("abort_multipart_upload", Key=key, UploadId=upload["UploadId"])
        await self._ask("delete_object", Key=key)

    def fault(self) -> str | None:
        """Returns why the bucket cannot be listed, if so. This blocks, and writes nothing."""
        try:
            self._client.list_objects_v2(Bucket=self._bucket, Prefix=_FOLDER, MaxKeys=1)
            self._client.list_multipart_uploads(Bucket=self._bucket, Prefix=_FOLDER, MaxUploads=1)
        except self._faults as fault:
            return str(fault)
        return None

    def _get(self, key: str, span: str) -> list[bytes] | None:
        try:
            found = self._client.get_object(Bucket=self._bucket, Key=key, Range=span)
        except self._client.exceptions.NoSuchKey:
            return None
        try:
            return list(found["Body"].iter_chunks(BLOCK_BYTES))
        finally:
            found["Body"].close()

    async def _ask(self, operation: str, **fields: Any) -> Any:
        call = getattr(self._client, operation)
        return await self._in_thread(partial(call, Bucket=self._bucket, **fields))

    async def _in_thread(self, work: Callable[[], Any]) -> Any:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        except self._faults as fault:
            logger.warning("A request to %s failed: %s", self.name, fault)
            raise StorageUnavailable(
                "The storage for files did not answer, or refused. The server's log has the cause."
            ) from None


def _key(artifact: Artifact) -> str:
    """It holds nothing that erasure would have to remove."""
    return _FOLDER + artifact.id
