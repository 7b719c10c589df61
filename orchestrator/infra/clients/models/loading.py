"""The models' libraries take seconds to load, which other runs must not wait for."""

import asyncio
import importlib
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

# Two threads that import the same library can each be handed the other's half-run modules.
_importer = ThreadPoolExecutor(max_workers=1)
_loaded: dict[str, ModuleType] = {}


async def load(module: str) -> ModuleType:
    if module not in _loaded:
        _loaded[module] = await asyncio.get_running_loop().run_in_executor(
            _importer, importlib.import_module, f"{__package__}.{module}"
        )
    return _loaded[module]
