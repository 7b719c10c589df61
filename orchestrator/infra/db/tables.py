"""The base class and column types for all tables."""

import uuid
from datetime import datetime
from enum import StrEnum
from functools import cache
from typing import Any, ClassVar

from pydantic import TypeAdapter
from sqlalchemy import (
    ARRAY,
    JSON,
    BigInteger,
    ColumnDefault,
    DateTime,
    Dialect,
    Enum,
    ForeignKey,
    ForeignKeyConstraint,
    MetaData,
    Text,
    TypeDecorator,
)
from sqlalchemy.orm import DeclarativeBase

from orchestrator.domain.json import is_same


class _ExactJson(JSON):
    def compare_values(self, x: Any, y: Any) -> bool:
        return is_same(x, y)


# Unlike `jsonb`, `json` preserves NUL, the order of keys and the format of numbers.
JsonText = _ExactJson(none_as_null=True)


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "%(table_name)s_pkey",
            "ix": "%(table_name)s_%(column_0_N_name)s_idx",
            "uq": "%(table_name)s_%(column_0_N_name)s_key",
            "fk": "%(table_name)s_%(column_0_N_name)s_fkey",
        }
    )
    type_annotation_map = {
        str: Text,
        int: BigInteger,
        datetime: DateTime(timezone=True),
        list[str]: ARRAY(Text),
        StrEnum: Enum(
            StrEnum, native_enum=False, length=32, values_callable=lambda e: [m.value for m in e]
        ),
    }
    __mapper_args__ = {"eager_defaults": False}

    is_configuration: ClassVar[bool] = False
    """Many sessions read such a row at once, so a step checks its version without locking it."""

    def __init__(self, **values: Any):
        """Gives a new row its defaults at once. Its columns need none of the ORM's tracking."""
        columns, defaults = _columns_of(type(self))
        held = self.__dict__
        for name, default in defaults.items():
            held[name] = default(None) if callable(default) else default
        for name, value in values.items():
            if name not in columns:
                if not hasattr(type(self), name):
                    raise TypeError(f"{type(self).__name__} has no column {name!r}")
                setattr(self, name, value)
            elif value is not None or name not in defaults:
                held[name] = value


@cache
def _columns_of(model: type[Table]) -> tuple[frozenset[str], dict[str, Any]]:
    """Returns the columns' names, and their defaults."""
    columns = model.__table__.columns
    defaults = {c.key: c.default.arg for c in columns if isinstance(c.default, ColumnDefault)}
    return frozenset(columns.keys()), defaults


class Typed(TypeDecorator[Any]):
    """A JSON column that holds a value of the given type."""

    impl = JSON
    cache_ok = True

    def __init__(self, of: Any):
        super().__init__(none_as_null=True)
        self.of = of
        self._adapter: TypeAdapter[Any] = TypeAdapter(of)

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return self._to_json(value)

    def _to_json(self, value: Any) -> Any:
        if value is None:
            return None
        return self._adapter.dump_python(value, mode="json", by_alias=True, exclude_none=True)

    def compare_values(self, x: Any, y: Any) -> bool:
        return bool(x == y) and is_same(self._to_json(x), self._to_json(y))

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(value)


def belongs_to(column: str) -> ForeignKey:
    """A cascading foreign key that is checked at commit, so rows can be written in any order."""
    return ForeignKey(column, ondelete="CASCADE", deferrable=True, initially="DEFERRED")


def deleted_with(table: str, column: str, *, is_deferred: bool = False) -> ForeignKeyConstraint:
    """A cascading foreign key to a table whose primary key is the tenant and an id."""
    return ForeignKeyConstraint(
        ["tenant_id", column],
        [f"{table}.tenant_id", f"{table}.id"],
        ondelete="CASCADE",
        deferrable=True if is_deferred else None,
        initially="DEFERRED" if is_deferred else None,
    )


def new_id() -> str:
    return str(uuid.uuid4())
