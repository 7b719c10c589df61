"""Whatever a real shell or database does with a text, its facts have said, or it has none."""

import random
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest

from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.shell.scripts import Script
from orchestrator.governance.argument_kinds.sql import statements

_SHELL_PIECES = [
    *["p", "q", "r", " ", " ", " p ", " q", "\nr"] * 4,
    *(";", "&&", "||", "|", "\n", "(", ")", "{ ", "; }", "! ", "#", " #", "\\", "\\\n", "\t"),
    *("'", '"', "'q'", '"r"', "$", "$x", "${x}", "`", "$'", "x=", "=", "2", "-", "{", "}", ","),
    *(">", ">f", ">>g", "&>", "2>&1", "<<<", "<<E", "<<'E'", "<<-E", "\nE", "\nE\n", "\n\tE\n"),
    *("if p; then ", "; fi", "for x in q; do ", "; done", "[ ", " ]", "exec ", "command "),
]
_SQL_PIECES = [
    *[" a", " b", " from a", " from b", ",", " 1", " * ", " select "] * 3,
    *("'", '"', "`", "[", "]", "(", ")", "--", "-- ", "/*", "*/", "\n", "\\", ";", ".", "''"),
    *(" in ", " join ", " union select 1", " where ", " as ", " main.", "(select 1 from b)"),
    *(' "a"', " [b]", " `a`", " 'b'", " not ", " values (1)", " order by ", " limit "),
]
_SQL_OPENINGS = [
    *("select", "select 1", "select * from", "delete from a where", "insert into b select"),
    *("with a as (select 1) select", "with b as (select * from a) select 1"),
]


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_a_shell_runs_and_writes_only_what_the_facts_list(shell: str, tmp_path: Path) -> None:
    programs, log, chance = tmp_path / "bin", tmp_path / "log", random.Random(shell)
    programs.mkdir()
    for name in "pqr":
        (programs / name).write_text(f"#!/bin/sh\necho {name} >> {log}\n")
        (programs / name).chmod(0o755)
    checked = ran = 0
    while checked < 300:
        text = "p" + "".join(chance.choices(_SHELL_PIECES, k=chance.randint(2, 9)))
        folder = tmp_path / str(checked)
        try:
            script = Script(text)
            files = script.paths(str(folder))
        except Unreadable:
            continue
        checked += 1
        folder.mkdir()
        log.write_text("")
        subprocess.run(
            [shutil.which(shell) or shell, "-c", f"{text}\n\nwait"],
            cwd=folder,
            env={"PATH": str(programs)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=False,
        )
        ran += bool(log.read_text())
        assert set(log.read_text().split()) <= set(script.programs), text
        assert set(map(str, folder.iterdir())) <= set(files), text
    assert ran > 100


def test_sqlite_touches_only_the_tables_that_the_facts_list() -> None:
    chance, checked = random.Random(1), 0
    touched: set[tuple[int, str | None]] = set()
    writes = {sqlite3.SQLITE_INSERT: "insert", sqlite3.SQLITE_DELETE: "delete"}

    def record(action: int, table: str | None, _: object, database: str | None, __: object) -> int:
        if table in ("a", "b") and database:
            touched.add((action, table))
        return sqlite3.SQLITE_OK

    with closing(sqlite3.connect(":memory:", cached_statements=0)) as database:
        database.executescript("create table a (a); create table b (b)")
        database.set_authorizer(record)
        for _ in range(8000):
            pieces = chance.choices(_SQL_PIECES, k=chance.randint(1, 7))
            sql = chance.choice(_SQL_OPENINGS) + "".join(pieces)
            database.executescript("delete from b")  # Or copying it to itself doubles it.
            touched.clear()
            with suppress(sqlite3.Error, Unreadable):
                database.executescript(sql)
                kinds, tables = statements.read(sql)
                checked += bool(touched)
                assert {table for _, table in touched} <= tables, sql
                assert {writes[action] for action, _ in touched if action in writes} <= kinds, sql
    assert checked > 100
