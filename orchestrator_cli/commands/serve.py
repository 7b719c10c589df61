"""The `orchestrator serve` command."""

import json
import os
import select
import shlex
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Annotated

import typer

from agentic_sdk.cli.local import DATA_DIR_VARIABLE, chosen_data_dir
from orchestrator_cli import data_files

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
AsJson = Annotated[bool, typer.Option("--json", help="When ready, print one line of JSON.")]


def serve(
    host: Host = "127.0.0.1",
    port: Port = 4000,
    data_dir: Annotated[Path | None, typer.Option(help="Where embedded servers keep data.")] = None,
    temporary: Annotated[
        bool, typer.Option("--temporary", help="Keep the data only until it stops.")
    ] = False,
    with_parent: Annotated[
        bool,
        typer.Option("--with-parent", help="Stop when standard input ends or has a line to read."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run the API, the Portal and a worker. Embeds PostgreSQL and Temporal unless configured."""
    if temporary and data_dir:
        raise typer.BadParameter("Give --data-dir or --temporary, not both.")

    import uvloop
    from pydantic import SecretStr

    from orchestrator_cli import startup
    from orchestrator_cli.embedded import embedded_servers
    from orchestrator_cli.settings import from_environment

    with (
        startup.server_command(),
        startup.listen(host, port) as listener,
        _directory(data_dir, temporary) as directory,
    ):
        if with_parent:
            stop_with_parent()
        settings = from_environment()
        if settings.mcp_config:  # Report a mistake in that file before the slow start.
            _load_server().declared_servers(settings)
        url = startup.url_of(listener)
        with embedded_servers(
            directory,
            postgres=not settings.database_url,
            temporal=not settings.temporal_address,
            meanwhile=_load_server,
        ) as servers:
            from orchestrator_cli import process

            settings.public_url = settings.public_url or url
            settings.database_url = settings.database_url or SecretStr(servers.database_url or "")
            settings.temporal_address = settings.temporal_address or servers.temporal_address
            settings.secret_key = settings.secret_key or SecretStr(
                data_files.load_or_create_secret(directory / "secret-key")
            )
            shown = (
                None
                if settings.admin_token
                else data_files.load_or_create_secret(directory / "admin-token", "ao_")
            )
            settings.admin_token = settings.admin_token or SecretStr(shown or "")

            def on_ready(_: str | None, link: str | None) -> None:
                ready = {"url": url, "token": shown, "portal": link, "dataDir": str(directory)}
                welcome = _welcome(url, link, shown, directory)
                print(json.dumps(ready) if as_json else welcome, flush=True)

            parts = process.Parts(api=True, worker=True, migrates=True, greets=True)
            token = settings.admin_token.get_secret_value()
            with data_files.address_file(directory, url, token, servers.temporal_address):
                uvloop.run(process.run(settings, parts, listener, on_ready, servers.exited))


def _load_server() -> ModuleType:
    """This takes about as long as the embedded servers take to start."""
    return import_module("orchestrator_cli.process")


@contextmanager
def _directory(given: Path | None, temporary: bool) -> Iterator[Path]:
    if temporary:
        with tempfile.TemporaryDirectory(prefix="orchestrator-") as name:
            yield Path(name)
    else:
        yield chosen_data_dir(given)


def _welcome(url: str, link: str | None, token: str | None, directory: Path) -> str:
    elsewhere = directory != chosen_data_dir()
    export = f"  export {DATA_DIR_VARIABLE}={shlex.quote(str(directory))}\n" if elsewhere else ""
    return f"""
Agentic Orchestrator is ready at {url}

  Portal       {link}
               (signs you in once; `orchestrator portal` prints another)
  Admin token  {token or "as in ORCHESTRATOR_ADMIN_TOKEN"}
  Data         {directory}
  API          {url}/openapi.json

Next, in another terminal:

{export}\
  agentic register FILE --agent NAME       # the functions of an agent that you have
  orchestrator apply orchestrator.yaml     # or your agent, MCP server and tools
  orchestrator runs start AGENT "Hello"

Ctrl-C stops it. Runs that are waiting go on when it starts again."""


_STDIN = 0
_PARENT_CHECK_SECONDS = 1


def stop_with_parent() -> None:
    """Stops this server when the process that started it exits for any reason."""
    parent = os.getppid()

    def watch() -> None:
        # Check the parent's pid too, since the parent's forks keep the pipe open.
        while (
            os.getppid() == parent and not select.select([_STDIN], [], [], _PARENT_CHECK_SECONDS)[0]
        ):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
