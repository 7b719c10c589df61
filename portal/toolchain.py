"""Finds Node and builds the Portal's bundle.

`python portal/toolchain.py` builds the bundle. With `FOLDER ARGUMENT...` it runs npm there. The
wheel's build hook uses this module, so it must not import the rest of the project.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

PORTAL = Path(__file__).resolve().parent
OLDEST_NODE = (20, 19)
_OWN_NODE = PORTAL / ".node"


def node_on_path() -> Path | None:
    if not (found := shutil.which("node")) or not shutil.which("npm"):
        return None
    version = subprocess.check_output([found, "--version"], text=True).strip("v\n").split(".")
    return Path(found) if (int(version[0]), int(version[1])) >= OLDEST_NODE else None


def node() -> Path:
    """Returns the Node on PATH if it is recent and has npm, or else installs conda-forge's."""
    if found := node_on_path():
        return found
    if not (complete := _OWN_NODE / ".complete").exists():
        print("Installing Node 22 from conda-forge (first use only)", file=sys.stderr)
        subprocess.run([sys.executable, __file__, "--install-node"], check=True)
        complete.touch()
    return _OWN_NODE / "bin" / "node"


def npm(folder: Path, *arguments: str) -> None:
    path = f"{node().parent}{os.pathsep}{os.environ.get('PATH', '')}"
    quiet = {"npm_config_update_notifier": "false", "npm_config_loglevel": "error"}
    subprocess.run(
        ["npm", *arguments], cwd=folder, env=os.environ | quiet | {"PATH": path}, check=True
    )


def install(folder: Path) -> None:
    """Runs `npm ci`, unless the installed packages are newer than the lock file."""
    mark, lock = folder / "node_modules" / ".installed", folder / "package-lock.json"
    if not mark.exists() or mark.stat().st_mtime < lock.stat().st_mtime:
        print(f"Installing npm packages in {folder.name}; this can take minutes", file=sys.stderr)
        npm(folder, "ci", "--ignore-scripts", "--no-audit", "--no-fund")
        mark.touch()


def build() -> None:
    install(PORTAL)
    npm(PORTAL, "run", "--silent", "build", "--", "--logLevel", "warn")


async def _install_node() -> None:
    import rattler

    shutil.rmtree(_OWN_NODE, ignore_errors=True)
    detected = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], ["nodejs 22.*"], virtual_packages=detected)
    await rattler.install(records, _OWN_NODE, show_progress=False)


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            build()
        case ["--install-node"]:
            asyncio.run(_install_node())
            os._exit(0)  # Rattler's threads can still call into Python while it finalises
        case [folder, *arguments]:
            install(Path(folder))
            if arguments:
                npm(Path(folder), *arguments)
