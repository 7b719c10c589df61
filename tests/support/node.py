"""Node for the tests that run JavaScript peers."""

from functools import cache
from pathlib import Path

from portal import toolchain

NODE_MODULES = Path(__file__).resolve().parents[1] / "node" / "node_modules"

node = cache(toolchain.node)
