"""Presents what a run made as A2A artifacts: its reply, its data and its files."""

from contextlib import suppress

from a2a.types import Artifact, Part
from google.protobuf.json_format import ParseDict

from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.json import Json, parse_exact
from orchestrator.engine.artifacts import queries, tables
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.drivers.a2a.wire import COPY_OF
from orchestrator.infra.db.database import Tx

REPLY = "reply"
MAX_DATA_CHARACTERS = 100_000
MAX_FILES = 1000
_MAX_DEPTH = 20
_LARGEST_EXACT_INTEGER = 2**53


def reply(text: str) -> Artifact:
    return Artifact(artifact_id=REPLY, name=REPLY, parts=[Part(text=text)])


def data(run: Run) -> list[Artifact]:
    """An output that is a JSON object comes as data too, if protobuf can hold it exactly."""
    text = run.output or ""
    if text.lstrip().startswith("{") and len(text) <= MAX_DATA_CHARACTERS:
        with suppress(ValueError):
            if _fits(value := parse_exact(text), _MAX_DEPTH):
                part = {"data": value, "mediaType": "application/json"}
                shown = {"artifactId": "data", "name": "data", "metadata": {COPY_OF: REPLY}}
                return [ParseDict(shown | {"parts": [part]}, Artifact())]
    return []


def _fits(value: Json, depth: int) -> bool:
    if isinstance(value, dict | list):
        inner = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_fits(each, depth - 1) for each in inner)
    return not isinstance(value, int) or abs(value) <= _LARGEST_EXACT_INTEGER


async def files(tx: Tx, store: Artifacts, run: Run) -> list[Artifact]:
    """Each is a link, so that a task stays small however large its files are."""
    made = queries.made_by(run.tenant_id, run.id).filter_by(purpose=Purpose.OUTPUT)
    rows = await tx.scalars(made.order_by(tables.Artifact.seq).limit(MAX_FILES))
    return [_file(row, store.link(row)) for row in rows]


def _file(row: tables.Artifact, url: str) -> Artifact:
    part = Part(url=url, media_type=row.media_type, filename=row.filename)
    part.metadata.update({"sizeBytes": row.size_bytes})
    return Artifact(artifact_id=row.id, name=row.filename, parts=[part])
