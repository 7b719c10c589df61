"""Sends an artifact's bytes so that no browser takes them for a page of this origin."""

import logging
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Send

from orchestrator.api import errors
from orchestrator.api.services import Services
from orchestrator.domain.artifacts import UNKNOWN_TYPE
from orchestrator.domain.errors import Problem
from orchestrator.engine.artifacts import transitions
from orchestrator.engine.artifacts.tables import Artifact
from orchestrator.infra.db.database import is_outage

logger = logging.getLogger(__name__)

_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})", re.IGNORECASE)
# The Portal's policy trusts scripts and styles of this origin, and an attachment can still be one.
# Other types pass, since `nosniff` stops a browser from running them.
_RUNNABLE = re.compile(r"script|css|html|xsl|wasm|^multipart/")


async def download(
    services: Services, request: Request, artifact: Artifact, actor_id: str
) -> Response:
    size, headers = artifact.size_bytes, _headers(artifact)
    is_same = request.headers.get("if-range", headers["ETag"]) == headers["ETag"]
    span = _span(request.headers.get("range", ""), size) if is_same else None
    start, end = span or (0, size)
    if span and start >= end:
        detail = f"The file has {size} bytes. Ask for a range within them."
        told = {"Content-Range": f"bytes */{size}"}
        return errors.problem_response(416, "range_not_satisfiable", detail, headers=told)
    if span:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    headers["Content-Length"] = str(end - start)
    async with services.database.transaction() as tx:
        transitions.audit(tx, artifact, "downloaded", actor_id)
    blocks = services.artifacts.stream(artifact, start, end)
    # Until the headers are sent, a store that is away can still be reported as an error.
    first = await anext(blocks, b"")
    return _Download(first, blocks, 206 if span else 200, headers)


class _Download(StreamingResponse):
    def __init__(
        self, first: bytes, rest: AsyncGenerator[bytes], status: int, headers: dict[str, str]
    ):
        super().__init__(rest, status, headers)
        self._first, self._rest = first, rest

    async def stream_response(self, send: Send) -> None:
        start = {"status": self.status_code, "headers": self.raw_headers}
        try:
            async with aclosing(self._rest):
                await send({"type": "http.response.start", **start})
                await send({"type": "http.response.body", "body": self._first, "more_body": True})
                async for block in self._rest:
                    await send({"type": "http.response.body", "body": block, "more_body": True})
        except Exception as error:
            if not (isinstance(error, Problem) or is_outage(error)):
                raise
            # The connection closes short of its Content-Length, which tells the client.
            logger.warning("A download ended early: %s", error)
        else:
            await send({"type": "http.response.body"})


def _span(header: str, size: int) -> tuple[int, int] | None:
    """Returns one range, with an exclusive end. HTTP lets a server ignore any other request."""
    match = _RANGE.fullmatch(header.strip())
    first, last = match.groups() if match else ("", "")
    if not first:
        return (max(size - int(last), 0), size) if last else None
    if last and int(last) < int(first):
        return None
    return int(first), min(int(last) + 1, size) if last else size


def _headers(artifact: Artifact) -> dict[str, str]:
    name = artifact.filename or artifact.id
    plain, encoded = re.sub(r"[^A-Za-z0-9._ -]", "_", name), quote(name, safe="")
    is_runnable = _RUNNABLE.search(artifact.media_type)
    return {
        "Content-Type": UNKNOWN_TYPE if is_runnable else artifact.media_type,
        "Content-Disposition": f"attachment; filename=\"{plain}\"; filename*=UTF-8''{encoded}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
        "Accept-Ranges": "bytes",
        "ETag": f'"{artifact.sha256}"',
    }
