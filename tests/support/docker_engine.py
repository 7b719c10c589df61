"""A stand-in for the Docker engine, written from the specification of its API, version 1.44.

An image is an ASGI app. Starting its container serves that app on a new loopback port.
"""

import asyncio
import base64
import json
import struct
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.serving import serve_in_thread

_NEVER = "0001-01-01T00:00:00Z"


def _now():
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%f}123Z"


def _error(status, message):
    return JSONResponse({"message": message}, status)


@dataclass
class Container:
    configuration: dict
    status: str = "created"
    started_at: str = _NEVER
    exit_code: int = 0
    port: str | None = None
    output: list = field(default_factory=list)
    serving: ExitStack = field(default_factory=ExitStack)

    def print(self, text, stream=1):
        self.output.append((stream, f"{_now()} {text}\n".encode()))


class DockerEngine:
    def __init__(self):
        self.url = ""
        self.registry = {}
        """Each image's app, or None for one that exits at once."""
        self.containers = {}
        self.sign_ins = []
        self._pulled = {}

    @property
    def settings(self):
        host = self.url.replace("http", "tcp")
        return {
            "ORCHESTRATOR_DOCKER_HOST": host,
            "ORCHESTRATOR_DOCKER_REGISTRIES": "registry.test/us",
        }

    def of(self, image):
        return [c for c in list(self.containers.values()) if c.configuration["Image"] == image]

    async def pull(self, request):
        image = request.query_params["fromImage"]
        if sign_in := request.headers.get("x-registry-auth"):
            self.sign_ins.append(json.loads(base64.urlsafe_b64decode(sign_in)))
        last = {"errorDetail": {"message": "manifest unknown"}, "error": "manifest unknown"}
        if image in self.registry:
            self._pulled[image], last = self.registry[image], {"status": "Downloaded newer image"}
        lines = ({"status": "Pulling"}, last)
        return Response("".join(f"{json.dumps(line)}\r\n" for line in lines))

    async def create(self, request):
        name, configuration = request.query_params["name"], await request.json()
        if name in self.containers:
            return _error(409, "Conflict. The container name is already in use")
        if configuration["Image"] not in self._pulled:
            return _error(404, "No such image")
        self.containers[name] = Container(configuration)
        return JSONResponse({"Id": name, "Warnings": []}, 201)

    async def act(self, request):
        name = request.path_params["name"]
        if (container := self.containers.get(name)) is None:
            return _error(404, f"No such container: {name}")
        if request.method == "DELETE":
            await asyncio.to_thread(self.containers.pop(name).serving.close)
            return Response(status_code=204)
        action = getattr(self, f"_{request.path_params['action']}")
        return await asyncio.to_thread(action, container, request.query_params)

    def _start(self, container, _):
        if container.status == "running":
            return Response(status_code=304)
        container.started_at = _now()
        if app := self._pulled[container.configuration["Image"]]:
            container.port = container.serving.enter_context(serve_in_thread(app)).rpartition(":")[
                2
            ]
            container.status = "running"
            container.print("Listening")
        else:
            container.status, container.exit_code = "exited", 1
            container.print("It crashed", stream=2)
        return Response(status_code=204)

    def _stop(self, container, _):
        if container.status != "running":
            return Response(status_code=304)
        container.serving.close()
        container.status, container.port = "exited", None
        return Response(status_code=204)

    def _json(self, container, _):
        bound = [{"HostIp": "127.0.0.1", "HostPort": container.port}]
        asked = container.configuration["HostConfig"].get("PortBindings", ())
        state = {"Status": container.status, "StartedAt": container.started_at}
        return JSONResponse(
            {
                "Config": {"Env": container.configuration["Env"]},
                "State": state | {"ExitCode": container.exit_code},
                "NetworkSettings": {"Ports": dict.fromkeys(asked, bound) if container.port else {}},
            }
        )

    def _logs(self, container, query):
        frames = (
            struct.pack(">BxxxL", stream, len(line)) + line
            for stream, line in container.output[-int(query["tail"]) :]
        )
        return Response(b"".join(frames), media_type="application/vnd.docker.multiplexed-stream")


@contextmanager
def docker_engine():
    engine = DockerEngine()
    routes = [
        Route("/v1.44/images/create", engine.pull, methods=["POST"]),
        Route("/v1.44/containers/create", engine.create, methods=["POST"]),
        Route("/v1.44/containers/{name}", engine.act, methods=["DELETE"]),
        Route("/v1.44/containers/{name}/{action}", engine.act, methods=["GET", "POST"]),
    ]
    with serve_in_thread(Starlette(routes=routes)) as engine.url:
        yield engine
    for container in engine.containers.values():
        container.serving.close()
