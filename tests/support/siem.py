"""An OTLP receiver, Splunk's HTTP Event Collector and a JSON Lines collector, on one port."""

import asyncio
import json
import threading
from contextlib import contextmanager

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.serving import serve_in_thread
from tests.support.stack import WAIT

TOKEN = "Splunk 5c1f7e0a-collector-token"
PROTOBUF = "application/x-protobuf"
_ENVELOPE = {"time", "host", "source", "sourcetype", "index", "event", "fields"}


def partial_success(rejected):
    partial = {"rejected_log_records": rejected, "error_message": "too old"}
    body = ExportLogsServiceResponse(partial_success=partial).SerializeToString()
    return Response(body, media_type=PROTOBUF)


class Siem:
    def __init__(self):
        self.events = []
        self.requests = 0
        self.content_type = None
        self.answer = None
        """While set, it is the response to every request, and nothing is stored."""
        self.max_bytes = 10**6
        self.answering = threading.Event()
        """While clear, events are stored but not confirmed."""
        self.answering.set()
        self._changed = threading.Condition()
        readers = {"/v1/logs": _otlp, "/services/collector/event": _splunk, "/": _json_lines}
        routes = [Route(path, self._route(it), methods=["POST"]) for path, it in readers.items()]
        self.app = Starlette(routes=routes)

    @property
    def positions(self):
        return [event["metadata"]["sequence"] for event in self.events]

    def until(self, condition, seconds=WAIT):
        with self._changed:
            assert self._changed.wait_for(condition, seconds), "The SIEM did not get it."

    def _route(self, read):
        async def receive(request):
            body, events = await request.body(), []
            if self.answer:
                response = self.answer
            elif request.headers.get("authorization") != TOKEN:
                response = JSONResponse({"text": "Invalid token", "code": 4}, 403)
            elif len(body) > self.max_bytes:
                response = Response(status_code=413)
            else:
                events, response = read(request.headers["content-type"], body)
                assert events
            with self._changed:
                self.requests += 1
                self.content_type = request.headers["content-type"]
                self.events += events
                self._changed.notify_all()
            if not self.answering.is_set():
                await asyncio.to_thread(self.answering.wait, WAIT)
            return response

        return receive


def _otlp(content_type, body):
    assert content_type == PROTOBUF
    (logs,) = ExportLogsServiceRequest.FromString(body).resource_logs
    events = []
    for record in logs.scope_logs[0].log_records:
        events.append(event := json.loads(record.body.string_value))
        assert record.time_unix_nano == event["time"] * 10**6
        assert record.attributes[0].value.string_value == event["metadata"]["uid"]
    return events, Response(ExportLogsServiceResponse().SerializeToString(), media_type=PROTOBUF)


def _splunk(content_type, body):
    envelopes = list(map(json.loads, body.splitlines()))
    for each in envelopes:
        assert each.keys() <= _ENVELOPE
        assert round(each["time"] * 1000) == each["event"]["time"]
    return [each["event"] for each in envelopes], JSONResponse({"text": "Success", "code": 0})


def _json_lines(content_type, body):
    assert body.endswith(b"\n")
    return list(map(json.loads, body.splitlines())), Response(status_code=204)


@contextmanager
def siem_server(port=0):
    siem = Siem()
    with serve_in_thread(siem.app, port) as siem.url:
        try:
            yield siem
        finally:
            siem.answering.set()
