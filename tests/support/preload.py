"""What the process behind `warm_start` does once, before its first fork."""

import gc
from importlib import import_module

from sqlalchemy.orm import configure_mappers

from orchestrator.domain import clock

clock.scale_delays(0.2)
gc.disable()
for module in ("orchestrator_cli.commands.app", "orchestrator_cli.process", "uvloop"):
    import_module(module)
configure_mappers()
gc.freeze()
gc.enable()
