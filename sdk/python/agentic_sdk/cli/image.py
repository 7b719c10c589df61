"""Builds and pushes an agent's image with the `docker` program."""

import re
import secrets
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from agentic_sdk.cli.output import CommandError, note, progress

_REGISTRY = re.compile(r"[A-Za-z0-9][A-Za-z0-9.-]*(:\d+)?(/[a-z0-9][a-z0-9._-]*)*")


def check_prerequisites(registry: str, dockerfile: Path) -> None:
    if not _REGISTRY.fullmatch(registry.rstrip("/")):
        raise CommandError(
            f"{registry!r} is no registry. Give a host and a path in lower case, with no scheme "
            "or tag, as in registry.example.com/team.",
            "invalid_registry",
        )
    if not dockerfile.is_file():
        message = (
            f"There is no {dockerfile}. Write one, or name it as `dockerfile` in agentic.yaml."
        )
        raise CommandError(message, "no_dockerfile")
    if shutil.which("docker") is None:
        message = "The program `docker` is not here. Install it, or host the agent and give --url."
        raise CommandError(message, "no_docker")


def publish(registry: str, agent_name: str, dockerfile: Path) -> str:
    """Builds and pushes the image.

    Returns its name, by digest if possible because tags can move.
    """
    own = "-".join(re.findall("[a-z0-9]+", agent_name.lower())) or "agent"
    repository = f"{registry.rstrip('/')}/{own}"
    tagged = f"{repository}:{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    progress(f"Building {tagged}")
    _docker("build", f"--file={dockerfile}", f"--tag={tagged}", ".", remedy="Mend the build.")
    progress(f"Pushing {tagged}")
    last = _docker("push", tagged, remedy="Check the registry's name, and `docker login`.")
    digest = re.search(r"digest: (sha256:[0-9a-f]{64})\b", last)
    return f"{repository}@{digest[1]}" if digest else tagged


def _docker(*arguments: str, remedy: str) -> str:
    """Runs `docker`, and both prints and returns its output."""
    lines = []
    with subprocess.Popen(
        ["docker", *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line)
                note(f"  {line.rstrip()}")
        except KeyboardInterrupt:
            process.terminate()
            raise
    if process.returncode:
        message = f"`docker {arguments[0]}` failed, so nothing was released. {remedy}"
        raise CommandError(message, "docker_failed")
    return "".join(lines)
