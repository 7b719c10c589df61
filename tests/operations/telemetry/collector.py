"""An OTLP/HTTP collector on loopback."""

import threading

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.requests import Request
from starlette.responses import Response

from tests.support.stack import WAIT


class Collector:
    def __init__(self):
        self.received = b""
        self._spans = []
        self._news = threading.Condition()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return
        body = await Request(scope, receive).body()
        with self._news:
            self.received += body
            for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
                self._spans += [span for each in resource.scope_spans for span in each.spans]
            self._news.notify_all()
        await Response(media_type="application/x-protobuf")(scope, receive, send)

    def spans(self, trace_id, count):
        def found():
            return [span for span in self._spans if span.trace_id.hex() == trace_id]

        with self._news:
            assert self._news.wait_for(lambda: len(found()) >= count, WAIT), found()
            return found()


def attributes(span):
    return {a.key: getattr(a.value, a.value.WhichOneof("value")) for a in span.attributes}
