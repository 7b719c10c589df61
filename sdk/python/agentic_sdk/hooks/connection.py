"""Posts JSON to the orchestrator with an agent key.

It writes HTTP itself, because importing `http.client` takes longer than Python takes to start.
"""

import json
import os
import re
import socket

from agentic_sdk.hooks import HookError
from agentic_sdk.hooks.events import MAX_INPUT_BYTES, Json, parse_object

# The server answers within 10 seconds, plus the time that it was asked to wait.
_SILENT_SECONDS = 15
_URL = r"(?a)(https?)://(([\w.-]+|\[[\da-fA-F:.]+\])(?::(\d{1,5}))?)(/[\w./~%-]*)?"
_INSTALL = "Ask the user to run `agentic hook install` for this assistant"


class StatusError(HookError):
    def __init__(self, status: int, detail: object):
        remedy = f" {_INSTALL} again, for a new key." if status == 401 else ""
        super().__init__(f"The orchestrator answered {status}: {detail}{remedy}")
        self.status = status


class Connection:
    def __init__(self, url: str, key: str, private: tuple[str, ...] = ()):
        """`private` is where the key is kept, and a local server's token for its administrator."""
        self.private = private
        self.url, self._key = url.strip().rstrip("/"), key.strip()
        if not (parts := re.fullmatch(_URL, self.url)):
            raise HookError(
                "The orchestrator's address is not like https://HOST:PORT. "
                "Check AGENTIC_PLATFORM_URL."
            )
        if not (self._key.isascii() and self._key.isprintable()):
            raise HookError("The agent key has characters that no key has. Copy it again.")
        scheme, self._authority, host, port, self._prefix = parts.groups("")
        self._is_secure, self._host = scheme == "https", host.strip("[]")
        self._port = int(port or (443 if self._is_secure else 80))

    def post(self, path: str, body: Json, key: str | None = None, wait: float = 0) -> Json:
        content = json.dumps(body).encode()
        lines = [
            f"POST {self._prefix}{path}{f'?wait={wait:.3f}' if wait else ''} HTTP/1.1",
            f"Host: {self._authority}",
            f"Authorization: Bearer {self._key}",
            *([f"Idempotency-Key: {key}"] if key else []),
            "Content-Type: application/json",
            f"Content-Length: {len(content)}",
            "Connection: close",
        ]
        try:
            status, answer = self._exchange("\r\n".join([*lines, "", ""]).encode() + content, wait)
        except OSError as error:
            raise HookError(
                f"The orchestrator at {self.url} cannot be reached ({error}). Ask the user to "
                "start it (`orchestrator serve`), or to run `agentic hook install` if it has moved."
            ) from None
        except ValueError:
            raise self.unexpected("no complete HTTP response") from None
        if status == 204:
            return {}
        try:
            fields = parse_object(answer, "The answer")
        except HookError:
            if status == 413:  # from a proxy
                raise StatusError(status, "The request is too large.") from None
            raise self.unexpected(f"status {status} and no JSON") from None
        if status != 200:
            raise StatusError(status, fields.get("detail"))
        return fields

    def unexpected(self, what: str) -> HookError:
        return HookError(
            f"{self.url} answered with {what}. Ask the user to check that it is the "
            "orchestrator's address, and that the orchestrator runs."
        )

    def _exchange(self, request: bytes, wait: float) -> tuple[int, bytes]:
        # A host given as text would load the IDNA codec.
        address = (self._host.encode(), self._port)
        peer = socket.create_connection(address, _SILENT_SECONDS + wait)  # type: ignore[arg-type]
        if self._is_secure:
            import ssl

            peer = ssl.create_default_context().wrap_socket(peer, server_hostname=self._host)
        with peer, peer.makefile("rb") as stream:
            try:  # noqa: SIM105
                peer.sendall(request)
            except ConnectionError:
                pass  # A server refuses a large body before it has read all of it.
            status = int(stream.readline(1024)[9:12])
            headers = {}
            while line := stream.readline(2**16).strip().lower():
                name, _, value = line.partition(b":")
                headers[name] = value.strip()
            if headers.get(b"transfer-encoding") != b"chunked":
                size = int(headers.get(b"content-length", MAX_INPUT_BYTES))
                return status, b"" if status == 204 else stream.read(min(size, MAX_INPUT_BYTES))
            content = bytearray()
            while size := int(stream.readline(1024).partition(b";")[0], 16):
                if not 0 < size <= MAX_INPUT_BYTES - len(content):
                    raise ValueError(size)
                content += stream.read(size)
                stream.readline(2)
            return status, bytes(content)


def connect(key_file: str | None) -> Connection:
    """Uses the file that `install` wrote, or else the environment. It never mixes the two."""
    try:
        if key_file:
            with open(os.path.expanduser(key_file), "rb") as file:  # noqa: PTH111, PTH123
                stored = json.load(file)
            return Connection(stored["url"], stored["key"], (key_file, stored.get("dataDir", "")))
    except FileNotFoundError:
        pass
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise HookError(f"The key in {key_file} cannot be read. {_INSTALL} again.") from None
    names = ("AGENTIC_PLATFORM_URL", "AGENTIC_AGENT_KEY")
    if unset := [name for name in names if not os.environ.get(name, "").strip()]:
        raise HookError(
            f"The hook does not know which orchestrator to ask, or as whom. {_INSTALL}, "
            f"or to set {' and '.join(unset)}."
        )
    return Connection(os.environ[names[0]], os.environ[names[1]])
