"""Statements that are declared with SQLAlchemy, compiled once, and run directly on the driver."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from sqlalchemy import ARRAY, JSON, Column, Enum, Select, TextClause, TypeDecorator, UpdateBase
from sqlalchemy.dialects.postgresql.asyncpg import PGDialect_asyncpg
from sqlalchemy.sql import visitors
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.selectable import TextualSelect
from sqlalchemy.types import TypeEngine

Convert = Callable[[Any], Any]

DIALECT = PGDialect_asyncpg(paramstyle="numeric_dollar")  # type: ignore[no-untyped-call]


def encoder(of: TypeEngine[Any]) -> Convert | None:
    """Returns what turns a column's value into the driver's, unless they are the same."""
    if isinstance(of, ARRAY):
        return lambda value: None if value is None else list(value)
    return of.dialect_impl(DIALECT).bind_processor(DIALECT)


def decoder(of: TypeEngine[Any]) -> Convert | None:
    """The reverse of `encoder`, for a value that is not null. Each result is a new object."""
    if isinstance(of, TypeDecorator):
        inner = decoder(of.impl_instance) or (lambda value: value)
        return lambda value: of.process_result_value(inner(value), DIALECT)
    if isinstance(of, Enum):
        return of.enum_class
    return json.loads if isinstance(of, JSON) else list if isinstance(of, ARRAY) else None


class Query:
    """Declare one at a module's top level, with `bindparam` for whatever varies.

    It selects columns, not mapped rows. Pass a list as an array, with `any_` in place of `in_`.
    """

    def __init__(
        self,
        statement: Select[*tuple[Any, ...]] | UpdateBase | TextClause | TextualSelect,
        *,
        usually: bool | None = None,
    ):
        self.statement = statement
        self.usually = usually
        """The answer that `Tx.assume` tries first, which saves a read when it is right."""

    @cached_property
    def _compiled(self) -> SQLCompiler:
        compiled = self.statement.compile(dialect=DIALECT)
        assert isinstance(compiled, SQLCompiler)
        return compiled

    @cached_property
    def sql(self) -> str:
        return self._compiled.string

    @cached_property
    def columns_read(self) -> frozenset[tuple[str, str]]:
        """The names of the table and the column, for each that the statement mentions."""
        columns = (each for each in visitors.iterate(self.statement) if isinstance(each, Column))
        return frozenset((column.table.name, column.key) for column in columns)

    @cached_property
    def result_types(self) -> list[TypeEngine[Any]]:
        return [column.type for column in getattr(self.statement, "exported_columns", ())]

    @cached_property
    def parameters(self) -> list[tuple[str, Any, Convert | None]]:
        binds = ((name, self._compiled.binds[name]) for name in self._compiled.positiontup or ())
        return [(name, bind, encoder(bind.type)) for name, bind in binds]

    @cached_property
    def _decoders(self) -> list[tuple[int, Convert]]:
        return [(at, decode) for at, of in enumerate(self.result_types) if (decode := decoder(of))]

    def arguments(self, given: Mapping[str, Any]) -> list[Any]:
        arguments = []
        for name, bind, encode in self.parameters:
            value = given[name] if bind.required else given.get(name, bind.value)
            arguments.append(encode(value) if encode else value)
        return arguments

    def decode(self, record: Sequence[Any]) -> Sequence[Any]:
        if not self._decoders:
            return record
        values = list(record)
        for at, decode in self._decoders:
            if values[at] is not None:
                values[at] = decode(values[at])
        return values
