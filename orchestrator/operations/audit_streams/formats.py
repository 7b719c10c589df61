"""Encodes a batch of OCSF events for each kind of receiver, and reads its confirmation."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.logs.v1 import logs_pb2

from orchestrator.domain.json import JsonObject, ascii_only
from orchestrator.operations.audit_streams.ocsf import SERVICE

_PROTOBUF = "application/x-protobuf"


@dataclass(frozen=True)
class Format:
    receiver: str
    content_type: str
    default_path: str
    encode: Callable[[Sequence[JsonObject]], bytes]
    rejected: Callable[[str, bytes], int | None]
    """Given a 2xx response's content type and body, returns how many events were dropped.

    None means that it is no confirmation. A sign-in page, for one, answers 200 to anything.
    """


def _json_lines(events: Sequence[JsonObject]) -> bytes:
    return "".join(f"{ascii_only(event)}\n" for event in events).encode()


def _json_lines_rejected(content_type: str, body: bytes) -> int | None:
    # Some collectors label a short "OK" as HTML, so only the body tells a web page.
    return None if body.lstrip().lower().startswith((b"<!doctype html", b"<html")) else 0


def _splunk(events: Sequence[JsonObject]) -> bytes:
    about = {"source": SERVICE, "sourcetype": "ocsf"}
    return _json_lines([{"time": it["time"] / 1000, **about, "event": it} for it in events])


def splunk_code(body: bytes) -> int | None:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        return None
    code = answer.get("code") if isinstance(answer, dict) else None
    return code if isinstance(code, int) and 0 <= code < 1000 else None


def _splunk_rejected(content_type: str, body: bytes) -> int | None:
    # With 24 and 25 it has taken the events, and warns that its queues are nearly full.
    return 0 if splunk_code(body) in (0, 24, 25) else None


def _otlp(events: Sequence[JsonObject]) -> bytes:
    request = ExportLogsServiceRequest()
    logs = request.resource_logs.add()
    logs.resource.attributes.add(key="service.name").value.string_value = SERVICE
    scope = logs.scope_logs.add()
    scope.scope.name = "orchestrator.audit"
    for event in events:
        metadata, is_routine = event["metadata"], event["severity_id"] == 1
        record = scope.log_records.add(
            time_unix_nano=event["time"] * 10**6,
            observed_time_unix_nano=metadata["logged_time"] * 10**6,
            severity_number=(
                logs_pb2.SEVERITY_NUMBER_INFO if is_routine else logs_pb2.SEVERITY_NUMBER_WARN
            ),
            severity_text=event["severity"],
        )
        record.body.string_value = ascii_only(event)
        record.attributes.add(key="log.record.uid").value.string_value = metadata["uid"]
    return bytes(request.SerializeToString())


def _otlp_rejected(content_type: str, body: bytes) -> int | None:
    if body and not content_type.lower().startswith(_PROTOBUF):
        return None
    try:
        response = ExportLogsServiceResponse.FromString(body)
    except DecodeError:
        return None
    return max(0, int(response.partial_success.rejected_log_records))


FORMATS = {
    "otlp": Format("an OTLP receiver", _PROTOBUF, "/v1/logs", _otlp, _otlp_rejected),
    "splunk": Format(
        "Splunk's HTTP Event Collector",
        "application/json",
        "/services/collector/event",
        _splunk,
        _splunk_rejected,
    ),
    "jsonl": Format("a collector", "application/x-ndjson", "/", _json_lines, _json_lines_rejected),
}
