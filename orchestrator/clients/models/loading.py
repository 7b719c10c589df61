"""The models' libraries take seconds to load, which other runs must not wait for."""

import asyncio
import importlib
import threading
from types import ModuleType

# Two threads that import the same library can each be handed the other's half-run modules.
_one_at_a_time = threading.Lock()


async def load(module: str) -> ModuleType:
    return await asyncio.to_thread(_import, f"{__package__}.{module}")


def _import(name: str) -> ModuleType:
    with _one_at_a_time:
        return importlib.import_module(name)
