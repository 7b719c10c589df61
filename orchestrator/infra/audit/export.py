"""Exports the audit trail as JSON Lines or CSV.

An export that fails midway ends with a failure line instead of a trailer.
"""

import io
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Literal

from defusedcsv import csv

from orchestrator.domain.clock import now
from orchestrator.domain.json import Json, JsonObject, ascii_only, compact
from orchestrator.infra.audit.chain_reader import ChainReader, Span
from orchestrator.infra.audit.checkpoints import ChainBroken
from orchestrator.infra.audit.hashing import FORMAT, HASHED, TRAILER_KIND
from orchestrator.infra.audit.sealer import Sealer, format_timestamp
from orchestrator.infra.db.database import Database, is_outage
from orchestrator.infra.keyring import Keyring

MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}
_COLUMNS = (*HASHED, "hash", "salt", "arguments")
_OUTAGE = "The database stopped answering, so this export is incomplete. Export again."


class ExportQuery(Span):
    format: Literal["jsonl", "csv"] = "jsonl"


async def export(
    database: Database, keyring: Keyring, sealer: Sealer, tenant_id: str, wanted: ExportQuery
) -> AsyncIterator[str]:
    """Returns the export's chunks. Errors that can be found before streaming are raised here."""
    began = now()
    await sealer.catch_up(tenant_id)
    async with database.reading() as tx:
        last = await sealer.checkpoints.last(tx, tenant_id)
    batches = ChainReader(database, sealer.checkpoints, last, wanted).batches()
    if wanted.format == "csv":
        return _with_failure_line(_as_csv(batches), wanted)
    about = {
        "format": FORMAT,
        "tenantId": tenant_id,
        "from": wanted.since and format_timestamp(wanted.since),
        "to": wanted.to and format_timestamp(wanted.to),
        "exportedAt": format_timestamp(began),
    }
    return _with_failure_line(_as_json_lines(batches, about, keyring), wanted)


async def _as_json_lines(
    batches: AsyncIterator[list[JsonObject]], about: JsonObject, keyring: Keyring
) -> AsyncIterator[str]:
    first, head, count, with_arguments = None, None, 0, 0
    async for lines in batches:
        first, head = first or lines[0]["position"], lines[-1]["hash"]
        count += len(lines)
        with_arguments += sum("arguments" in line for line in lines)
        yield "".join(f"{ascii_only(line)}\n" for line in lines)
    trailer = {
        "type": "trailer",
        **about,
        "first": first,
        "count": count,
        "head": head,
        "withArguments": with_arguments,
        "key": keyring.public_keys()["keys"][0],
    }
    yield ascii_only(trailer | {"signature": keyring.sign(trailer, kind=TRAILER_KIND)}) + "\n"


async def _as_csv(batches: AsyncIterator[list[JsonObject]]) -> AsyncIterator[str]:
    # Without a byte order mark, Excel reads UTF-8 in the local code page.
    yield "\ufeff" + _csv_rows([_COLUMNS])
    async for lines in batches:
        yield _csv_rows([_cell(line.get(name)) for name in _COLUMNS] for line in lines)


def _cell(value: Json) -> Json:
    if isinstance(value, dict):
        return compact(value)
    # Spreadsheets ignore white space before a formula, which defusedcsv does not account for.
    return f"'{value}" if isinstance(value, str) and value[:1].isspace() else value


def _csv_rows(rows: Iterable[Sequence[Json]]) -> str:
    written = io.StringIO()
    csv.writer(written, quoting=csv.QUOTE_ALL).writerows(rows)
    return written.getvalue()


async def _with_failure_line(chunks: AsyncIterator[str], wanted: ExportQuery) -> AsyncIterator[str]:
    """Writes a failure into the file itself, because the HTTP status has already been sent."""
    try:
        async for chunk in chunks:
            yield chunk
        return
    except ChainBroken as broken:
        failure = {"type": "failure", "code": broken.code, "detail": broken.detail}
    except Exception as error:
        if not is_outage(error):
            raise
        failure = {"type": "failure", "code": "unavailable", "detail": _OUTAGE}
    as_csv = wanted.format == "csv"
    yield _csv_rows([list(failure.values())]) if as_csv else f"{ascii_only(failure)}\n"
