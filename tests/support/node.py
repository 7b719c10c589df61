"""Node for the tests that run JavaScript peers. Running this module installs their packages."""

import os
import shutil
import subprocess
from functools import cache
from pathlib import Path

from orchestrator_cli.embedded import Program, locate

NODE_MODULES = Path(__file__).resolve().parents[1] / "node" / "node_modules"
OLDEST_MAJOR = 20


@cache
def node() -> Path:
    """The Node on PATH if it is recent and has npm, and otherwise conda-forge's."""
    found = shutil.which("node")
    if found and shutil.which("npm"):
        version = subprocess.check_output([found, "--version"], text=True)
        if int(version.removeprefix("v").split(".")[0]) >= OLDEST_MAJOR:
            return Path(found)
    return locate(Program("node", "nodejs", 22))


if __name__ == "__main__":
    subprocess.run(
        ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"],
        cwd=NODE_MODULES.parent,
        env={**os.environ, "PATH": f"{node().parent}{os.pathsep}{os.environ['PATH']}"},
        check=True,
    )
