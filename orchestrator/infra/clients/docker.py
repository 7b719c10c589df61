"""A small Docker Engine API client, for running agents' containers."""

import base64
import json
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import httpx

from orchestrator.domain.errors import Unreachable
from orchestrator.domain.json import Json, JsonObject

# Docker 25 and later support this version, and Docker 29 supports none older.
_VERSION = "v1.44"
_PULL_SILENCE_SECONDS = 300
_FRAME_HEADER = struct.Struct(">BxxxL")


@dataclass(frozen=True)
class ContainerState:
    state: str
    started_at: datetime | None
    exit_code: int | None
    host_port: str | None


@dataclass(frozen=True)
class LogLine:
    at: datetime
    stream: Literal["stdout", "stderr"]
    text: str


def engine_client(host: str) -> httpx.AsyncClient:
    """The operator chooses this host, so the outbound address rules do not apply."""
    scheme, _, place = host.partition("://")
    is_socket = scheme == "unix"
    return httpx.AsyncClient(
        base_url=f"http://{'docker' if is_socket else place}/{_VERSION}",
        transport=httpx.AsyncHTTPTransport(uds=place if is_socket else None),
        timeout=30,
        trust_env=False,
    )


class Engine:
    """Every method is safe to repeat, and raises Unreachable on failure."""

    def __init__(self, http: httpx.AsyncClient):
        self._http = http

    async def pull(self, image: str, sign_in: JsonObject | None) -> None:
        """Pulls an image. Docker reports a failure in the progress stream, with status 200."""
        encoded = base64.urlsafe_b64encode(json.dumps(sign_in).encode()).decode()
        headers = {"X-Registry-Auth": encoded} if sign_in else {}
        request = {"params": {"fromImage": image}, "headers": headers}
        response = await self._send(
            "POST", "/images/create", seconds=_PULL_SILENCE_SECONDS, **request
        )
        for line in filter(None, response.text.splitlines()):
            with _translate_errors():
                progress = json.loads(line)
            if cause := progress.get("errorDetail", {}).get("message") or progress.get("error"):
                raise Unreachable(f"Docker could not pull the image: {cause[:500]}")

    async def create(self, name: str, configuration: JsonObject) -> None:
        await self._send(
            "POST", "/containers/create", 409, params={"name": name}, json=configuration
        )

    async def start(self, name: str) -> None:
        await self._send("POST", f"/containers/{name}/start", 304)

    async def stop(self, name: str) -> None:
        await self._send("POST", f"/containers/{name}/stop", 304, 404, params={"t": 10})

    async def remove(self, name: str) -> None:
        await self._send(
            "DELETE", f"/containers/{name}", 404, params={"force": "true", "v": "true"}
        )

    async def inspect(self, name: str, port: int) -> ContainerState | None:
        response = await self._send("GET", f"/containers/{name}/json", 404)
        if response.status_code == 404:
            return None
        with _translate_errors():
            found = response.json()
            state, ports = found["State"], found["NetworkSettings"].get("Ports") or {}
            started_at = datetime.fromisoformat(state["StartedAt"])
            return ContainerState(
                state=state["Status"],
                started_at=started_at if started_at.year > 1 else None,
                exit_code=None if state["Status"] in ("created", "running") else state["ExitCode"],
                host_port=next((each["HostPort"] for each in ports.get(f"{port}/tcp") or ()), None),
            )

    async def environment(self, name: str) -> dict[str, str]:
        response = await self._send("GET", f"/containers/{name}/json", 404)
        with _translate_errors():
            entries = [] if response.status_code == 404 else response.json()["Config"]["Env"]
        return {key: value for key, _, value in (entry.partition("=") for entry in entries)}

    async def logs(self, name: str, tail: int, since: datetime | None) -> list[LogLine]:
        wanted = {"stdout": "true", "stderr": "true", "timestamps": "true", "tail": str(tail)}
        wanted |= {"since": str(int(since.timestamp()))} if since else {}
        response = await self._send("GET", f"/containers/{name}/logs", 404, params=wanted)
        with _translate_errors():
            lines = [] if response.status_code == 404 else list(_frames(response.content))
        return [line for line in lines if since is None or line.at > since]

    async def _send(
        self, method: str, path: str, *also_good: int, seconds: float = 30, **request: Json
    ) -> httpx.Response:
        with _translate_errors():
            response = await self._http.request(method, path, timeout=seconds, **request)
            if not response.is_success and response.status_code not in also_good:
                raise Unreachable(f"Docker refused: {response.json()['message'][:500]}")
        return response


@contextmanager
def _translate_errors() -> Iterator[None]:
    try:
        yield
    except (httpx.HTTPError, ValueError, LookupError, struct.error) as error:
        raise Unreachable(
            f"The Docker engine gave no usable answer ({type(error).__name__}). "
            "The operator can check ORCHESTRATOR_DOCKER_HOST.",
            code="docker_unreachable",
        ) from None


def _frames(content: bytes) -> Iterator[LogLine]:
    position = 0
    while position < len(content):
        stream, size = _FRAME_HEADER.unpack_from(content, position)
        position += _FRAME_HEADER.size + size
        at, _, text = content[position - size : position].decode(errors="replace").partition(" ")
        yield LogLine(
            datetime.fromisoformat(at), "stderr" if stream == 2 else "stdout", text.rstrip("\r\n")
        )
