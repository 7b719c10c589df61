"""Parses SQL with sqlglot, in the first dialect that accepts it."""

import logging
from itertools import groupby, pairwise
from typing import Any, TypeVar

from sqlglot import Dialect, Parser, exp
from sqlglot.tokenizer_core import Token, TokenType

from orchestrator.governance.argument_kinds.errors import Unreadable

E = TypeVar("E", bound=exp.Expr)

_STEPS_PER_TOKEN = 30

# Its warnings quote the SQL.
logging.getLogger("sqlglot").disabled = True


class _Metered(Parser):
    """Gives up when it has backtracked too much, which can otherwise take exponential time."""

    steps_left = 0

    def _advance(self, times: int = 1) -> None:
        self.steps_left -= 1
        if self.steps_left < 0:
            raise Unreadable("has SQL that is nested too deeply")
        super()._advance(times)

    def validate_expression(self, expression: E, args: list[Any] | None = None) -> E:
        """sqlglot drops the arguments that it does not expect, and any query inside them."""
        given = {query for argument in args or () for query in argument.find_all(exp.Query)}
        if given and not given <= set(expression.find_all(exp.Query)):
            raise Unreadable("has a query in an unusual argument of an SQL function")
        return super().validate_expression(expression, args)


_PARSERS: list[tuple[Dialect, type[_Metered]]] = [
    (dialect, type("MeteredParser", (_Metered, dialect.parser_class), {}))
    for dialect in map(Dialect.get_or_raise, ("postgres", "mysql", "sqlite", "tsql"))
]


def parse(sql: str) -> tuple[list[exp.Expr], list[Token]]:
    for dialect, parser_class in _PARSERS:
        try:
            tokens, parser = dialect.tokenize(sql), parser_class(dialect=dialect)
            parser.steps_left = _STEPS_PER_TOKEN * (len(tokens) + 10)
            statements = []
            # One at a time, because the parser skips whatever follows a stray ELSE.
            for is_end, part in groupby(tokens, lambda t: t.token_type is TokenType.SEMICOLON):
                if not is_end:
                    (statement,) = parser.parse(list(part), sql)
                    # A Command is text that the parser gave up on.
                    if statement is None or statement.find(exp.Command):
                        raise ValueError
                    statements.append(statement)
        except Unreadable:
            raise
        except Exception:  # On malformed SQL it raises more than its own errors.
            continue
        if statements:
            _refuse_code_in_names(sql, tokens)
            _refuse_dropped_queries(statements, tokens)
            return statements, tokens
    raise Unreadable("has SQL that does not parse")


def _refuse_dropped_queries(statements: list[exp.Expr], tokens: list[Token]) -> None:
    """Some functions have parsers of their own, which drop surplus arguments unchecked."""
    kinds = [token.token_type for token in tokens]
    starts = (TokenType.L_PAREN, TokenType.SELECT), (TokenType.L_PAREN, TokenType.WITH)
    if not any(pair in starts for pair in pairwise(kinds)):
        return
    parsed = sum(1 for statement in statements for _ in statement.find_all(exp.Select))
    if parsed < kinds.count(TokenType.SELECT):
        raise Unreadable("has a query in an unusual argument of an SQL function")


def _refuse_code_in_names(sql: str, tokens: list[Token]) -> None:
    """SQLite and SQL Server read `[f(x)]` as a name. PostgreSQL runs it, as an array's index."""
    for token in tokens:
        is_name = token.token_type is TokenType.IDENTIFIER
        if is_name and sql[token.start] == "[" and {"(", "."} & set(token.text):
            raise Unreadable(
                "has brackets that may hold a name or code; put a name in double quotes"
            )
