"""Ranks a caller's tools against a query, with SQLite's full-text search (BM25 and stemming)."""

import asyncio
import re
import sqlite3
import threading
from collections import OrderedDict
from collections.abc import Sequence

from orchestrator.domain.segments import OfferedTool

_KEPT_INDEXES = 64
_INDEXED_CHARACTERS = 4000
_SHORTEST_PREFIX = 4
_WORD = re.compile(r"[^\W_]+")
_CASE_CHANGE = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_FILLER = frozenset(
    re.split(" ", "a an and are at by can do for from how i in is it me my of on or the to with")
)
_SAME_VERBS = (
    ("get", "read", "fetch", "retrieve", "show", "view"),
    ("create", "make", "new"),
    ("update", "edit", "change", "modify"),
    ("delete", "remove", "erase"),
    ("search", "find", "lookup"),
)
_SYNONYMS = {verb: group for group in _SAME_VERBS for verb in group}
# Each field has its own table, or else a long schema would weaken a match in the name.
_WEIGHTS = {"name": 1.5, "about": 1, "arguments": 0.3}
_SCORES = " union all ".join(
    f"select rowid as tool, {weight} * rank as score from {field}(:terms)"
    for field, weight in _WEIGHTS.items()
)
_SEARCH = f"select tool from ({_SCORES}) group by tool order by sum(score), tool limit :limit"


class ToolIndex:
    def __init__(self, tools: Sequence[OfferedTool]):
        self.tools = tools
        self._by_name = {tool.name.casefold(): tool for tool in tools}
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        for field in _WEIGHTS:
            self._database.execute(f"create virtual table {field} using fts5(t, tokenize=porter)")
        for number, tool in enumerate(tools):
            for field, text in zip(_WEIGHTS, _fields(tool), strict=True):
                self._database.execute(
                    f"insert into {field}(rowid, t) values (?, ?)", (number, text)
                )

    def __del__(self) -> None:
        self._database.close()

    def search(self, query: str, limit: int) -> list[OfferedTool]:
        """Returns the best matches. A tool whose name is the query comes first."""
        words = dict.fromkeys(_words(query))
        words = {word: None for word in words if word not in _FILLER} or words
        terms = [f'"{word}"' for word in words]
        terms += [f'"{word}"*' for word in words if len(word) >= _SHORTEST_PREFIX]
        terms += [f'"{verb}"' for word in words for verb in _SYNONYMS.get(word, ()) if verb != word]
        if not terms:
            return []
        with self._lock:
            rows = self._database.execute(
                _SEARCH, {"terms": " OR ".join(terms), "limit": limit}
            ).fetchall()
        found = [self.tools[number] for (number,) in rows]
        if named := self._by_name.get(query.strip().casefold()):
            found = [named, *(tool for tool in found if tool is not named)]
        return found[:limit]


def _fields(tool: OfferedTool) -> list[str]:
    arguments = " ".join(
        f"{name} {schema.get('description', '') if isinstance(schema, dict) else ''}"
        for name, schema in tool.parameters.get("properties", {}).items()
    )
    # A description often mentions other tools, so names in it are not split by case.
    about = _WORD.findall(tool.description[:_INDEXED_CHARACTERS])
    fields = _words(tool.name), about, _words(arguments[:_INDEXED_CHARACTERS])
    return [" ".join(words) for words in fields]


def _words(text: str) -> list[str]:
    """`GitHub` gives `github` as well as `git` and `hub`, since people write it either way."""
    words = []
    for word in _WORD.findall(text):
        words.append(word.lower())
        if not word[1:].islower() and len(parts := _CASE_CHANGE.split(word)) > 1:
            words += [part.lower() for part in parts]
    return words


_indexes = OrderedDict[tuple[str, ...], ToolIndex]()


async def search(
    owner: tuple[str, ...], tools: Sequence[OfferedTool], query: str, limit: int
) -> list[OfferedTool]:
    """Keeps the index of each recent `owner` for as long as its tools stay the same."""
    index = _indexes.get(owner)
    if index is None or index.tools != tools:
        index = _indexes[owner] = await asyncio.to_thread(ToolIndex, tools)
    _indexes.move_to_end(owner)
    if len(_indexes) > _KEPT_INDEXES:
        _indexes.popitem(last=False)
    return await asyncio.to_thread(index.search, query, limit)
