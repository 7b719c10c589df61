"""What the process behind `warm_start` does once, before its first fork."""

import gc
from importlib import import_module

from sqlalchemy.orm import configure_mappers
from typer.main import get_group

from orchestrator.domain import clock
from orchestrator_cli.embedded.temporal import TUNING, Temporal

clock.scale_delays(0.2)
# Tests kill processes and never the machine, so nothing needs to reach the disk.
Temporal.tuning = tuple(each.replace("synchronous=FULL", "synchronous=OFF") for each in TUNING)
gc.disable()
for module in ("orchestrator_cli.process", "orchestrator_cli.doctor.runner", "uvloop"):
    import_module(module)
list(get_group(import_module("orchestrator_cli.commands.app").app).commands.values())
configure_mappers()
gc.freeze()
gc.enable()
