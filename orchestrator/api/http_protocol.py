"""Extends Uvicorn's HTTP protocol with a limit on header size, which httptools lacks."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 128 * 1024


class LimitedHeadProtocol(HttpToolsProtocol):
    _head_bytes = 0
    """The bytes received since the parser last finished the headers or delivered body data."""

    def data_received(self, data: bytes) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(
                f"A request's address and headers may have {MAX_HEAD_BYTES // 1024} KiB."
            )

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)
