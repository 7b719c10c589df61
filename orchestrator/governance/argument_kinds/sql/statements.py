"""Finds the kinds of statement in SQL, and the tables that they name."""

import re
import unicodedata
from collections.abc import Iterator

from sqlglot import exp

from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.sql import functions, parsing, portability

MAX_WITH_QUERIES = 200
_LONGEST_NAME = 63
"""PostgreSQL cuts a longer name short, and so might find another table."""

_WRITES: dict[type[exp.Expr], str] = {
    exp.Insert: "insert",
    exp.Update: "update",
    exp.Delete: "delete",
    exp.Merge: "merge",
    exp.Create: "create",
    exp.Into: "create",
    exp.Alter: "alter",
    exp.TruncateTable: "truncate",
    exp.Drop: "drop",
}
_OTHER = (exp.Transaction, exp.Commit, exp.Rollback, exp.Set, exp.Grant, exp.Revoke, exp.Analyze)
_EXPLAIN = re.compile(r"\s*explain\s+(analyze\s+|query\s+plan\s+|\((?!\s*select)[a-z, ]*\))?", re.I)
# SQL Server needs no semicolon, so it reads `SELECT 1 DELETE FROM t` as two statements.
_STARTS_STATEMENT = frozenset(
    """
    select insert update delete merge create alter drop truncate grant revoke deny exec execute
    begin commit rollback save set use declare kill shutdown checkpoint reconfigure dbcc backup
    restore waitfor revert setuser writetext updatetext readtext table into go
    """.split()  # noqa: SIM905
)

_Name = tuple[str, bool]


def read(sql: str) -> tuple[set[str], set[str]]:
    """Returns the kinds and the tables."""
    sql = portability.without_comments(sql)
    kinds: set[str] = set()
    tables: set[str] = set()
    if explain := _EXPLAIN.match(sql):  # With ANALYZE, the statement runs.
        sql, kinds = sql[explain.end() :], {"other"}
    statements, tokens = parsing.parse(sql)
    functions.require_harmless(statements, tokens)
    for statement in statements:
        kinds.update(_kinds(statement))
        tables.update(_tables(statement))
    return kinds, tables


def _kinds(statement: exp.Expr) -> Iterator[str]:
    if isinstance(statement, exp.Query | exp.Values):
        yield "select"
    elif isinstance(statement, _OTHER):
        yield "other"
    elif type(statement) not in _WRITES:
        raise Unreadable("has an SQL statement whose effects cannot be known")
    for node in statement.walk():
        _require_plain(node)
        if type(node) in _WRITES and not isinstance(node.parent, exp.Alter):
            yield _WRITES[type(node)]
        if isinstance(node, exp.Lock):
            yield "other"
        elif isinstance(node, exp.OnConflict) and node.expressions:
            yield "update"
        elif isinstance(node, exp.Create) and node.args.get("replace"):
            yield "drop"
        elif _deletes_rows(node):
            yield "delete"


def _deletes_rows(node: exp.Expr) -> bool:
    if isinstance(node, exp.When):
        return node.text("then").lower() == "delete"
    is_replacing = str(node.args.get("alternative")).lower() == "replace"
    return isinstance(node, exp.Insert) and bool(is_replacing or node.args.get("overwrite"))


def _require_plain(node: exp.Expr) -> None:
    if isinstance(node, exp.Identifier) and not node.quoted:
        is_qualified = isinstance(node.parent, exp.Column) and node.parent.table
        if node.name.lower() in _STARTS_STATEMENT and not is_qualified:
            raise Unreadable("uses an SQL keyword as a name; put the name in quotes")
    elif isinstance(node, exp.Create | exp.Drop | exp.Alter | exp.TruncateTable):
        kind = str(node.args.get("kind") or "table").lower()
        is_part = isinstance(node.parent, exp.Alter)
        if not is_part and kind not in ("table", "view", "index"):
            raise Unreadable("changes something other than a table, a view or an index")
        if node.args.get("cascade") or str(node.args.get("option")).lower() == "cascade":
            raise Unreadable("has a CASCADE, which reaches tables that it does not name")


def _tables(statement: exp.Expr) -> Iterator[str]:
    """Yields every table's name, leaving out those that certainly mean a WITH query."""
    if sum(1 for _ in statement.find_all(exp.CTE)) > MAX_WITH_QUERIES:
        raise Unreadable(f"has more than {MAX_WITH_QUERIES} WITH queries in one statement")
    pending: list[tuple[exp.Expr, frozenset[_Name]]] = [(statement, frozenset())]
    while pending:
        node, visible = pending.pop()
        children = list(node.iter_expressions())
        for clause in (child for child in children if isinstance(child, exp.With)):
            for query in clause.expressions:
                with_it = visible | {_name(query.args["alias"].this)}
                if clause.args.get("recursive") and isinstance(union := query.this, exp.Union):
                    pending += [
                        (part, with_it if part is union.expression else visible)
                        for part in union.iter_expressions()
                    ]
                else:
                    pending.append((query.this, visible))
                visible = with_it
        pending += [(child, visible) for child in children if not isinstance(child, exp.With)]
        if isinstance(node, exp.With):
            raise Unreadable("has a WITH clause in an unusual place")
        if isinstance(node, exp.In) and (source := node.args.get("field")):
            # SQLite reads `a IN t` as `a IN (SELECT * FROM t)`.
            yield from _spellings(source.parts if isinstance(source, exp.Column) else [source])
        elif isinstance(node, exp.Lateral) and isinstance(node.this, exp.Identifier):
            yield from _spellings([node.this])  # SQL Server's `CROSS APPLY t`.
        elif isinstance(node, exp.Table) and not isinstance(node.this, exp.Func):
            is_read = isinstance(node.parent, exp.From | exp.Join) or node.arg_key == "using"
            if not (is_read and len(node.parts) == 1 and _name(node.parts[0]) in visible):
                yield from _spellings(node.parts)
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Array):
            raise Unreadable("names a table in a way that databases read differently")


def _name(identifier: exp.Expr) -> _Name:
    """Databases fold case differently, so two names are only the same if written the same."""
    return identifier.name, bool(identifier.args.get("quoted"))


def _spellings(parts: list[exp.Expr]) -> Iterator[str]:
    """`hr.salaries` counts as `salaries` too, so that qualifying a name escapes no rule."""
    names = [part.name for part in parts]
    for part, name in zip(parts, names, strict=True):
        if not (
            isinstance(part, exp.Identifier)
            and re.fullmatch(r"\w([\w -]*\w)?", name)
            and len(name.encode()) <= _LONGEST_NAME
            and unicodedata.is_normalized("NFKC", name)
            and name.upper().lower() == name.lower()
        ):
            raise Unreadable("names a table in a way that databases read differently")
    for start in range(len(names)):
        yield ".".join(names[start:]).lower()
