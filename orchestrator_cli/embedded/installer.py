"""Install conda-forge packages into a prefix: `python -m <this module> PREFIX SPEC...`.

Progress goes to stderr, and the cause of a failure to stdout.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler
from filelock import FileLock, Timeout
from rattler.exceptions import SolverError

from orchestrator_cli.embedded.programs import COMPLETE_MARK, TEMPORAL


def install(prefix: Path, specs: list[str]) -> None:
    # Packages record their prefix, so it cannot be built aside and renamed. A mark ends the job.
    if (prefix / COMPLETE_MARK).exists():
        return
    if prefix.exists():
        shutil.rmtree(prefix)
    _report(f"Installing {', '.join(specs)} into {prefix} (first use only)")
    try:
        asyncio.run(_from_conda_forge(prefix, specs))
    except SolverError:
        if not specs[0].startswith(TEMPORAL.package):
            raise
        asyncio.run(_from_temporal_sdk(prefix))
    (prefix / COMPLETE_MARK).touch()


async def _from_conda_forge(prefix: Path, specs: list[str]) -> None:
    downloads = prefix / ".downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    _report(f"  downloading {sum(record.size or 0 for record in records) / 1e6:.0f} MB")
    await rattler.install(
        records, prefix, cache_dir=downloads / "packages", show_progress=sys.stderr.isatty()
    )
    shutil.rmtree(downloads)


async def _from_temporal_sdk(prefix: Path) -> None:
    from temporalio.testing import WorkflowEnvironment

    _report("  conda-forge has no build for this platform; downloading Temporal's own")
    programs = prefix / "bin"
    programs.mkdir(parents=True)
    # The SDK downloads only as part of starting a server.
    server = await WorkflowEnvironment.start_local(download_dest_dir=str(programs))
    await server.shutdown()
    (download,) = programs.iterdir()
    download.rename(programs / TEMPORAL.executable)


def _report(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


def main(prefix: Path, specs: list[str]) -> int:
    try:
        lock = FileLock(f"{prefix}.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            _report(f"Waiting for another process to install {prefix.name}")
            lock.acquire()
        install(prefix, specs)
        lock.release()
    except KeyboardInterrupt:
        return 130
    except Exception as error:  # Rattler's errors share no narrower base.
        print(error, flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # Rattler's threads can still call into Python while it finalises, so skip finalisation.
    os._exit(main(Path(sys.argv[1]), sys.argv[2:]))
