"""Client methods for artifacts: files that users upload, and files that runs make."""

import asyncio
import hashlib
import os
import secrets
import stat
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import IO

from agentic_sdk.client.connection import Connection, path_segment, without_none
from agentic_sdk.errors import PlatformError
from agentic_sdk.files import StrPath, file_error
from agentic_sdk.media_types import media_type_of
from agentic_sdk.results import Artifact, JsonObject

_BLOCK_BYTES = 2**20


class Artifacts(Connection):
    async def upload_artifact(
        self,
        content: StrPath | bytes | AsyncIterable[bytes],
        *,
        media_type: str | None = None,
        filename: str | None = None,
        on_behalf_of: str | None = None,
        ttl_seconds: int | None = None,
    ) -> Artifact:
        """Streams a file by its path, or bytes. The file's name suggests its media type."""
        if isinstance(content, str | os.PathLike):
            filename = filename or Path(content).name
        name = filename and filename.encode(errors="replace").decode()
        params = {"filename": name, "onBehalfOf": on_behalf_of, "ttlSeconds": ttl_seconds}
        headers = {"Content-Type": media_type or media_type_of(filename or "")}
        if not isinstance(content, str | os.PathLike):
            if isinstance(content, bytes):
                await self._require_room(len(content), on_behalf_of)
            return await self._upload(content, params, headers)
        with _file_errors(content), Path(content).expanduser().open("rb") as file:  # noqa: ASYNC240
            about = os.fstat(file.fileno())
            if not stat.S_ISREG(about.st_mode):
                return await self._upload(_blocks(file), params, headers)
            await self._require_room(about.st_size, on_behalf_of)
            # With the length, the server stores nothing of a file past its limit.
            headers["Content-Length"] = str(about.st_size)
            return await self._upload(_exactly(file, about.st_size), params, headers)

    async def _require_room(self, size: int, on_behalf_of: str | None) -> None:
        """Asks first, because httpx reads no refusal until it has sent the whole body."""
        if size > _BLOCK_BYTES:
            planned = without_none({"sizeBytes": size, "onBehalfOf": on_behalf_of})
            await self.post("/api/artifacts/check", planned)

    async def _upload(
        self, content: bytes | AsyncIterable[bytes], params: JsonObject, headers: dict[str, str]
    ) -> Artifact:
        with self._translate_network_errors():
            response = await self._http.post(
                "/api/artifacts", params=without_none(params), headers=headers, content=content
            )
        artifact: Artifact = self._json_of(response)
        return artifact

    async def get_artifact(self, artifact_id: str) -> Artifact:
        artifact: Artifact = await self.get(_path(artifact_id))
        return artifact

    async def list_artifacts(
        self,
        *,
        run_id: str | None = None,
        purpose: str | None = None,
        on_behalf_of: str | None = None,
        limit: int | None = None,
    ) -> list[Artifact]:
        """With `run_id`, lists what that run and its descendants made."""
        params = {"runId": run_id, "purpose": purpose, "onBehalfOf": on_behalf_of}
        return await self._list("/api/artifacts", params, limit)

    async def delete_artifact(self, artifact_id: str) -> None:
        await self.delete(_path(artifact_id))

    async def stream_artifact(self, artifact_id: str) -> AsyncGenerator[bytes, None]:
        """Yields the content in blocks, and raises at the end if it is not what was stored."""
        artifact, digest = await self.get_artifact(artifact_id), hashlib.sha256()
        with self._translate_network_errors():
            async with self._http.stream("GET", f"{_path(artifact_id)}/content") as response:
                if not response.is_success:
                    await response.aread()
                    raise self._api_error(response)
                async for block in response.aiter_bytes():
                    digest.update(block)
                    yield block
        if digest.hexdigest() != artifact["sha256"]:
            raise PlatformError(
                f"The artifact {artifact_id} did not arrive as it was stored. Download it again.",
                code="damaged_download",
            )

    async def download_artifact(self, artifact_id: str, path: StrPath) -> None:
        """Writes the content to `path`, which is replaced only once all of it has arrived."""
        with _file_errors(path), _replacing(Path(path)) as file:
            async with aclosing(self.stream_artifact(artifact_id)) as blocks:
                async for block in blocks:
                    await asyncio.to_thread(file.write, block)


def artifact_part(artifact: Artifact) -> JsonObject:
    """Returns the part with which a message names the artifact."""
    family = artifact["mediaType"].partition("/")[0]
    kind = family if family in ("image", "audio", "video") else "document"
    return {"type": kind, "artifactId": artifact["id"]}


def _path(artifact_id: str) -> str:
    return f"/api/artifacts/{path_segment(artifact_id)}"


async def _blocks(file: IO[bytes]) -> AsyncIterator[bytes]:
    while block := await asyncio.to_thread(file.read, _BLOCK_BYTES):
        yield block


async def _exactly(file: IO[bytes], size: int) -> AsyncIterator[bytes]:
    # Each block is held back until the next is read, so a file that has grown is never completed.
    held = b""
    async for block in _blocks(file):
        if (size := size - len(block)) < 0:
            break
        yield held
        held = block
    if size:
        raise file_error(file.name, "It changed while it was being sent. Send it again.")
    yield held


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    target = path.expanduser().resolve()
    if target.exists() and not target.is_file():  # A device or a pipe must not be replaced.
        with target.open("wb") as file:
            yield file
        return
    partial = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with partial.open("xb") as file:
            if target.exists():
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _file_errors(path: StrPath) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise file_error(os.fspath(path), f"{error.strerror}. Check the path.") from None
