"""The `orchestrator audit` commands."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, BinaryIO, Literal

import typer

from agentic_sdk import PlatformClient
from agentic_sdk.cli.client import AsJson, Limit, call, exit_on_error
from agentic_sdk.cli.output import CommandError, note, note_if_truncated, print_json, say
from orchestrator.domain.json import JsonObject, parse
from orchestrator.infra.audit.verify import InvalidExport
from orchestrator_cli.terminal.audit_trail import show_trail

app = typer.Typer(help="Read, export and verify the audit trail.", no_args_is_help=True)


def _parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise typer.BadParameter("write it as 2026-01-31 or 2026-01-31T09:00Z") from None


Since = Annotated[
    datetime | None,
    typer.Option("--from", parser=_parse_time, metavar="TIME", help="ISO 8601; local by default."),
]
Until = Annotated[
    datetime | None, typer.Option("--to", parser=_parse_time, metavar="TIME", help="Exclusive.")
]


@app.command("list")
def list_events(
    run: Annotated[str | None, typer.Option(metavar="ID", help="One run's events.")] = None,
    actor: Annotated[str | None, typer.Option(help="A user's id, or agent:ID.")] = None,
    tool: Annotated[str | None, typer.Option(help="A tool's name.")] = None,
    type: Annotated[str | None, typer.Option(help="Such as tool:decision.")] = None,
    since: Since = None,
    until: Until = None,
    limit: Limit = 100,
    as_json: AsJson = False,
) -> None:
    """Show the latest events that match, in the order in which they happened."""
    newest = call(
        lambda client: client.list_audit_events(
            run_id=run,
            actor=actor,
            tool=tool,
            type=type,
            since=since,
            until=until,
            newest_first=True,
            limit=limit + 1,
        ),
        as_json,
    )
    (print_json if as_json else show_trail)(newest[:limit][::-1])
    note_if_truncated(newest, limit)


@app.command()
def export(
    since: Since = None,
    until: Until = None,
    format: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option(help="jsonl, unless the file's name ends in .csv. Only jsonl is signed."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", dir_okay=False, help="Else it is printed."),
    ] = None,
) -> None:
    """Write out the trail, sealed up to now."""
    chosen = format or ("csv" if output and output.suffix.lower() == ".csv" else "jsonl")

    def download(file: BinaryIO) -> None:
        async def copy(client: PlatformClient) -> None:
            async for chunk in client.export_audit_trail(since=since, until=until, format=chosen):
                file.write(chunk)

        call(copy, as_json=False)

    if output is None:
        download(sys.stdout.buffer)
        return
    # Write to a temporary file, so that a failure leaves an earlier export intact. A device or a
    # pipe is written to directly.
    special = output.exists() and not output.is_file()
    target = output if special else output.resolve()
    draft = target if special else target.with_name(f"{target.name}.{os.getpid()}.partial")
    with exit_on_error(), _file_errors(f"write {output}"), ExitStack() as cleanup:
        with open(draft, "wb", opener=partial(os.open, mode=0o600)) as file:
            if not special:
                cleanup.callback(draft.unlink, missing_ok=True)
            download(file)
        if not special:
            draft.replace(target)
    note(f"Wrote {output}.")


@app.command()
def verify(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="An export in JSON Lines.")],
    key: Annotated[
        str | None,
        typer.Option(
            metavar="JWKS_FILE_OR_THUMBPRINT",
            help="Who must have signed it: a saved /.well-known/jwks.json, or a key's thumbprint.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check an export, with no server. Exits with 0 if it is whole, and 1 if not."""
    from orchestrator.infra.audit import verify as verifier  # Other commands need no cryptography.

    with exit_on_error(as_json):
        pinned = None if key is None else _thumbprints(key)
        try:
            with _file_errors(f"read {file}"), file.open(encoding="utf-8-sig") as lines:
                whole = verifier.verify(lines, pinned)
        except InvalidExport as damage:
            kind, line, detail = damage.kind, damage.line, damage.detail
            if as_json:
                print_json({"whole": False, "damage": kind, "line": line, "detail": detail})
            else:
                say(("Not whole. ", "bold red"), f"Line {line}: {kind.replace('_', ' ')}. {detail}")
            raise typer.Exit(1) from None
    stated = ("tenantId", "from", "to", "exportedAt", "first", "count", "head")
    (print_json if as_json else _show_verified)(
        {
            "whole": True,
            **{name: whole.trailer[name] for name in stated},
            "erased": whole.erased,
            "longestUnsealedSeconds": whole.longest_unsealed_seconds,
            "thumbprint": whole.thumbprint,
            "pinned": pinned is not None,
        }
    )


def _show_verified(found: JsonObject) -> None:
    count = found["count"]
    events = f"{count:,} event{'' if count == 1 else 's'} of the tenant {found['tenantId']}"
    say(("Whole. ", "bold green"), f"{events}, exported at {found['exportedAt']}.")
    say(f"Span: from {found['from'] or 'the beginning'} to {found['to'] or 'the export'}")
    if count:
        say(f"Head: {found['head']} at position {found['first'] + count - 1}")
        say(f"Longest that an event waited to be sealed: {found['longestUnsealedSeconds']:,.1f} s")
    if found["erased"]:
        say(f"Events whose arguments had been erased: {found['erased']:,}")
    say(f"Key:  {found['thumbprint']}", " (pinned)" if found["pinned"] else "")
    if not found["pinned"]:
        say(
            ("The key is not pinned, so this does not prove who made the file. ", "yellow"),
            "Anyone could have rewritten it and signed it with a key of their own. Get the "
            "server's /.well-known/jwks.json by a way that you trust, and pass it as --key.",
        )


def _thumbprints(key: str) -> set[str]:
    from joserfc.errors import JoseError
    from joserfc.jwk import OKPKey

    if re.fullmatch(r"[A-Za-z0-9_-]{43}", key.strip()) and not Path(key).exists():
        return {key.strip()}
    with _file_errors(f"read the key {key!r}, which is no thumbprint of 43 characters either"):
        saved = Path(key).read_text(encoding="utf-8-sig")
    try:
        return {OKPKey.import_key(dict(each)).thumbprint() for each in parse(saved)["keys"]}
    except (JoseError, KeyError, TypeError, ValueError):
        detail = f"{key} is not a set of Ed25519 keys. Save the server's /.well-known/jwks.json."
        raise CommandError(detail, "bad_key") from None


@contextmanager
def _file_errors(doing: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CommandError(f"Cannot {doing}: {error.strerror}.", "file_error") from None
    except UnicodeDecodeError:
        detail = f"Cannot {doing}: it is not UTF-8 text. Unpack it, or save it as UTF-8."
        raise CommandError(detail, "not_utf8") from None
