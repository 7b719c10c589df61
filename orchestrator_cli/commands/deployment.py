"""The `api`, `worker` and `migrate` commands, for use with external PostgreSQL and Temporal."""

import json
from typing import Annotated

import typer

from orchestrator_cli.commands.serve import AsJson, Host, Port


def api(host: Host = "127.0.0.1", port: Port = 4000, as_json: AsJson = False) -> None:
    """Run the API alone."""
    import uvloop

    from orchestrator_cli import process, startup
    from orchestrator_cli.settings import from_environment

    with startup.server_command("info"), startup.listen(host, port) as listener:
        url = startup.url_of(listener)
        settings = from_environment()
        settings.public_url = settings.public_url or url

        def on_ready(token: str | None, _: str | None) -> None:
            once = f"\nAdmin token, shown only this once: {token}" if token else ""
            text = f"The API is ready at {url}{once}"
            print(json.dumps({"url": url, "token": token}) if as_json else text, flush=True)

        uvloop.run(process.run(settings, process.Parts(api=True), listener, on_ready))


def worker(
    host: Host = "127.0.0.1",
    health_port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="Serve /healthz, /readyz and /metrics here."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a worker alone."""
    import uvloop

    from orchestrator_cli import process, startup
    from orchestrator_cli.settings import from_environment

    with startup.server_command("info"):
        listener = None if health_port is None else startup.listen(host, health_port)
        url = listener and startup.url_of(listener)

        def on_ready(*_: str | None) -> None:
            print(json.dumps({"url": url}) if as_json else "The worker is ready", flush=True)

        uvloop.run(process.run(from_environment(), process.Parts(worker=True), listener, on_ready))


def migrate() -> None:
    """Bring the database to this version's schema."""
    import uvloop

    from orchestrator.infra.db import schema
    from orchestrator_cli import connections, startup
    from orchestrator_cli.settings import from_environment

    async def upgrade() -> None:
        async with connections.postgres(from_environment()) as database:
            await schema.migrate(database)

    with startup.server_command():
        uvloop.run(upgrade())
    print("The database is up to date")
