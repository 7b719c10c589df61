"""Imports model libraries in a thread, since they take seconds and would block other runs."""

import asyncio
import importlib
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

# One thread only: two that import the same library can see each other's half-loaded modules.
_importer = ThreadPoolExecutor(max_workers=1)
_loaded: dict[str, ModuleType] = {}


async def load(module: str) -> ModuleType:
    """Imports a module. A name that starts with a dot is relative to this package."""
    if module not in _loaded:
        _loaded[module] = await asyncio.get_running_loop().run_in_executor(
            _importer, importlib.import_module, module, __package__
        )
    return _loaded[module]
