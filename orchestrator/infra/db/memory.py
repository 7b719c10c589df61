"""What this process last read or wrote. It may be stale, so a step checks whatever it takes."""

from collections import OrderedDict
from collections.abc import Hashable, Mapping
from typing import Any

from orchestrator.infra.db.layouts import Layout, Stored

_MAX_ENTRIES = 3000
_MAX_ROW_CHARACTERS = 16_000

UNKNOWN: Any = object()


def row_key(layout: Layout, columns: tuple[str, ...], values: Mapping[str, Any]) -> Hashable:
    return layout, columns, *map(values.get, columns)


class Memory:
    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, Any] = OrderedDict()

    def get(self, key: Hashable, default: Any = UNKNOWN) -> Any:
        return self._entries.get(key, default)

    def put(self, key: Hashable, value: Any) -> None:
        self._entries[key] = value
        self._entries.move_to_end(key)
        if len(self._entries) > _MAX_ENTRIES:
            self._entries.popitem(last=False)

    def put_row(self, layout: Layout, stored: Stored) -> None:
        if _characters(stored) > _MAX_ROW_CHARACTERS:
            self.forget_row(layout, stored.values)
            return
        for columns in layout.lookups:
            self.put(row_key(layout, columns, stored.values), stored)

    def forget(self, key: Hashable) -> None:
        self._entries.pop(key, None)

    def forget_row(self, layout: Layout, values: Mapping[str, Any]) -> None:
        for columns in layout.lookups:
            self.forget(row_key(layout, columns, values))

    def clear(self) -> None:
        self._entries.clear()


def _characters(stored: Stored) -> int:
    own = sum([len(value) for value in stored.values.values() if type(value) is str])
    return own + sum([_characters(each) for each in stored.joined.values() if each])
