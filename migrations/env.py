"""Runs on the connection that `orchestrator.infra.db.schema` hands over."""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import walk_packages

from alembic import context

import orchestrator
from orchestrator.infra.db.tables import Table, Typed

for package in walk_packages(orchestrator.__path__, "orchestrator."):
    if package.ispkg and find_spec(f"{package.name}.tables"):
        import_module(f"{package.name}.tables")

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Table.metadata,
    render_item=lambda kind, item, _: isinstance(item, Typed) and "sa.JSON()",
)
with context.begin_transaction():
    context.run_migrations()
