"""SQL cannot name a table or a function in a place that the parser passes over."""

import pytest

from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.argument_kinds.sql import statements


@pytest.mark.parametrize(
    "sql",
    [
        # sqlglot's PostgreSQL dialect lacks `USING <`, and its SQLite dialect sees only a name.
        "select array[(select x from salaries order by x using < limit 1)]",
        "select a[length(pg_read_file('f')) + (select 1 order by 1 using <)] from t",
        "select a[x.pg_backend_pid] from t order by 1 using <",
        "select to_char(1, 'a', (select x from salaries))",
        "select ceil(1, 2, (select x from salaries))",
        "select initcap('a', 'b', (select x from salaries))",
    ],
)
def test_what_the_parser_would_pass_over_has_no_facts(sql: str) -> None:
    with pytest.raises(Unreadable):
        statements.read(sql)


@pytest.mark.parametrize(
    "sql",
    [
        "select * from a cross apply salaries s",
        "select * from a cross apply [salaries]",
        'select * from a outer apply "salaries"',
        "select to_char((select x from salaries), 'a'), monthname(d) from a",
        "select x[(select 1 from salaries)] from a",
        "select top 1 [first name] from [a], [salaries]",
    ],
)
def test_a_table_counts_wherever_it_stands(sql: str) -> None:
    assert statements.read(sql) == ({"select"}, {"a", "salaries"})
