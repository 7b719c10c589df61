"""Installs pinned packages into a scratch folder, apart from the project's own."""

import subprocess
import sys
from pathlib import Path

from portal import toolchain

_UV = Path(sys.executable).with_name("uv")


def python_environment(scratch, name, *requirements):
    """Returns the `bin` folder of an environment that holds these packages."""
    folder = scratch / name
    create = ["venv", "--quiet", "--allow-existing", "--python", sys.executable, folder]
    subprocess.run([_UV, *create], check=True)
    install = ["pip", "install", "--quiet", "--python", folder, *requirements]
    subprocess.run([_UV, *install], check=True)
    return folder / "bin"


def node_packages(scratch, *packages):
    """Returns the folder that holds these packages' programs."""
    folder = scratch / "npm"
    folder.mkdir(exist_ok=True)
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--save-exact", "--silent"]
    toolchain.npm(folder, "install", "--prefix", ".", *flags, *packages)
    return folder / "node_modules" / ".bin"
