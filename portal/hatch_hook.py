"""Builds the Portal into the wheel. An editable install leaves that to `make portal`."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_toolchain = runpy.run_path(str(Path(__file__).with_name("toolchain.py")))


class PortalHook(BuildHookInterface[Any]):
    def dependencies(self) -> list[str]:
        return [] if _toolchain["node_on_path"]() else ["py-rattler>=0.30"]

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            _toolchain["build"]()
