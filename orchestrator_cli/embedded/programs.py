"""Find a program: where the user says it is, or in the cache, installing it there if need be."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from orchestrator_cli.embedded.directories import cache_dir
from orchestrator_cli.embedded.errors import EmbeddedError

PROGRAMS_SETTING = "ORCHESTRATOR_PROGRAMS_DIR"
COMPLETE_MARK = ".complete"


@dataclass(frozen=True)
class Program:
    """An executable, the conda-forge package that has it, and that package's major version."""

    executable: str
    package: str
    major: int
    extras: tuple[str, ...] = ()


POSTGRES = Program("postgres", "postgresql", 18, extras=("pgvector",))
TEMPORAL = Program("temporal", "temporalio-cli", 1)


def locate(program: Program) -> Path:
    """Return the executable's path. Only a first installation touches the network."""
    if provided := _provided(program):
        return provided
    prefix = cache_dir() / f"{program.package}-{program.major}"
    if not os.access(prefix / COMPLETE_MARK, os.F_OK):
        _install(program, prefix)
    return prefix / "bin" / program.executable


def _provided(program: Program) -> Path | None:
    for entry in filter(None, os.environ.get(PROGRAMS_SETTING, "").split(os.pathsep)):
        directory = Path(entry).expanduser()
        if not directory.is_dir():
            raise EmbeddedError(
                f"{PROGRAMS_SETTING} names {directory}, which is not a directory. "
                f"List the directories that hold the programs, separated by '{os.pathsep}'."
            )
        if found := shutil.which(program.executable, path=directory):
            return Path(found).resolve()
    return None


def _install(program: Program, prefix: Path) -> None:
    # A process of its own can be interrupted, and leaves no solver in a long-lived server.
    specs = [f"{program.package} {program.major}.*", *program.extras]
    installer = subprocess.run(
        [sys.executable, "-P", "-m", "orchestrator_cli.embedded.installer", prefix, *specs],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
        umask=0o022,  # Under root, an unprivileged user runs what is installed.
        check=False,
    )
    if installer.returncode != 0:
        cause = installer.stdout.strip() or f"the installer ended with {installer.returncode}"
        raise EmbeddedError(
            f"Cannot install {program.package} into {prefix}: {cause}\n"
            "Check that conda-forge is reachable and the directory is writable "
            f"(ORCHESTRATOR_CACHE_DIR moves it), or install `{program.executable}` yourself "
            f"and name its directory in {PROGRAMS_SETTING}."
        )
