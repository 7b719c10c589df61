"""Converts between mapped rows and the driver's values, without an ORM session."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

import sqlalchemy
from sqlalchemy import bindparam, literal_column, select
from sqlalchemy.exc import InvalidRequestError
from sqlalchemy.orm import class_mapper
from sqlalchemy.orm.attributes import instance_state

from orchestrator.infra.db.prepared import DIALECT, Query, decoder, encoder
from orchestrator.infra.db.tables import Table


@dataclass(slots=True)
class Stored:
    """One version of a row, in the driver's values, with the rows that are loaded with it."""

    version: int
    """PostgreSQL's `xmin`: the transaction that wrote this version. Every write changes it."""
    values: dict[str, Any]
    joined: dict[str, "Stored | None"]


class Layout:
    """What is needed of a mapped class, worked out once."""

    def __init__(self, model: type[Table], with_deferred: bool):
        mapper = class_mapper(model)
        assert isinstance(mapper.local_table, sqlalchemy.Table)
        self.table, self.name = mapper.local_table, mapper.local_table.name
        self.is_configuration = model.is_configuration
        self.key = tuple(column.key for column in self.table.primary_key)
        self.columns = tuple(self.table.columns.keys())
        self.loaded = tuple(c.key for c in mapper.column_attrs if with_deferred or not c.deferred)
        self.joined = {each.key: layout_of(each.mapper.class_) for each in mapper.relationships}
        self.types = {column.key: column.type.compile(DIALECT) for column in self.table.columns}
        self._joins = [(each.target, each.primaryjoin) for each in mapper.relationships]
        self._deferred: dict[str, Any] = {
            name: _refuse_read for name in self.columns if name not in self.loaded
        }
        self._new_row = mapper.class_manager.new_instance
        self._encoders = {c.key: encode for c in self.table.c if (encode := encoder(c.type))}
        self._decoders = {c.key: decode for c in self.table.c if (decode := decoder(c.type))}
        self._given = [c.key for c in self.table.c if c.server_default is None]
        self.serial = next((c.key for c in self.table.c if c.identity is not None), None)
        """The column that PostgreSQL numbers, if there is one."""
        self.lookups: dict[tuple[str, ...], Query] = {}
        """The queries for one row that have been used, by the unique columns that they take."""

    def lookup(self, columns: tuple[str, ...]) -> Query:
        if columns not in self.lookups:
            tables: sqlalchemy.FromClause = self.table
            for target, condition in self._joins:
                tables = tables.outerjoin(target, condition)
            selected = (c for each in (self, *self.joined.values()) for c in each._selected())
            matches = (self.table.c[name] == bindparam(name) for name in columns)
            self.lookups[columns] = Query(select(*selected).select_from(tables).where(*matches))
        return self.lookups[columns]

    def _selected(self) -> list[sqlalchemy.ColumnElement[Any]]:
        return [literal_column(f"{self.name}.xmin"), *(self.table.c[name] for name in self.loaded)]

    def parse(self, fields: Iterator[Any]) -> Stored | None:
        """Reads a record of `lookup`."""
        version, values = next(fields), dict(zip(self.loaded, fields, strict=False))
        joined = {name: layout.parse(fields) for name, layout in self.joined.items()}
        return None if version is None else Stored(version, values, joined)

    def build(self, stored: Stored) -> Any:
        """Returns a row that shares no mutable value with `stored`."""
        row = self._new_row()
        held = row.__dict__
        held.update(stored.values)
        if self._deferred:  # They would otherwise read as None.
            instance_state(row).callables = self._deferred
        for name, decode in self._decoders.items():
            if (value := held.get(name)) is not None:
                held[name] = decode(value)
        for name, joined in stored.joined.items():
            held[name] = joined and self.joined[name].build(joined)
        return row

    def encode(self, values: Mapping[str, Any]) -> dict[str, Any]:
        encoded = dict(values)
        for name, encode in self._encoders.items():
            if name in encoded:
                encoded[name] = encode(encoded[name])
        return encoded

    def values_to_insert(self, row: Table) -> dict[str, Any]:
        held = row.__dict__
        return self.encode({name: held.setdefault(name, None) for name in self._given})


def _refuse_read(*_: object) -> NoReturn:
    raise InvalidRequestError("A deferred column was read. Load it first, with `tx.refresh`.")


_LAYOUTS: dict[tuple[type[Table], bool], Layout] = {}


def layout_of(model: type[Table], *, with_deferred: bool = False) -> Layout:
    if (layout := _LAYOUTS.get((model, with_deferred))) is None:
        layout = _LAYOUTS[model, with_deferred] = Layout(model, with_deferred)
    return layout
