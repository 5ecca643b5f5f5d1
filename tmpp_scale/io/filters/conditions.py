"""A condition on one row: SQL text or a Polars expression, checked so that it reads nothing else.

A store may come from anywhere, and a serialised expression can hold code. So only the operations
listed here are accepted, both from the user and from a store.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from tmpp_scale.errors import TmppError

type Recorded = str | Mapping[str, Any]

_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*\"""")
# Polars opens a subquery's files as it parses. Comments and other quoting could hide one.
_QUERY = re.compile(r"(?i)\b(select|union)\b|\(\s*(from|table|values|with)\b|/\*|--|[$`'\"#\[]")
_DATE_LITERAL = re.compile(
    r"(?i)(\b(?:date|timestamp|datetime)\s+)?'(\d{4}-\d\d-\d\d)([T ][\d:.]+)?'"
)
_OPERANDS = {
    "BinaryExpr": ("left", "right"),
    "Cast": ("expr",),
    "Ternary": ("predicate", "truthy", "falsy"),
}
_FUNCTIONS = re.compile(
    r"Boolean (?!IsUnique|IsDuplicated|Is(First|Last)Distinct|Any$|All$|IsEmpty|HasNulls)\w+"
    r"|StringExpr (?!ConcatVertical)\w+|(TemporalExpr|BinaryExpr|Categorical|Trigonometry|Sql) \w+"
    r"|ListExpr (Contains|Length|Get|Sum|Min|Max)|StructExpr FieldByName"
    r"|(Abs|Negate|Sign|Round|Floor|Ceil|Pow|Log|Log1p|Exp|Clip|Hash|FillNull|Coalesce|ToPhysical"
    r"|(Min|Max|Sum|Mean)Horizontal|Replace|ReplaceStrict)( \w+)?"
)


@dataclass(frozen=True, eq=False)
class Condition:
    """`option` is how a message calls it. `sql` is None if it was given as an expression."""

    option: str
    expression: pl.Expr
    sql: str | None

    @classmethod
    def parse(cls, given: Recorded | pl.Expr, option: str = "`where`") -> Condition:
        """Take SQL, an expression, or what `record` returned."""
        if isinstance(given, str):
            if _QUERY.search(_QUOTED.sub(" ", given)) or "\\'" in given:
                raise TmppError(
                    f"{option} {given!r} must be one SQL condition on a row, with its quotes"
                    " closed, and without subqueries or comments"
                )
        elif not isinstance(given, pl.Expr | Mapping):
            raise TmppError(f"{option} must be SQL text or a Polars expression, not {given!r}")
        try:
            if isinstance(given, Mapping):
                _check(tree := given["polars"], option)
                given = pl.Expr.deserialize(io.StringIO(json.dumps(tree)), format="json")
            expression = pl.sql_expr(given) if isinstance(given, str) else given
            tree = _tree(expression)
        except (pl.exceptions.PolarsError, KeyError, TypeError, RecursionError) as error:
            raise TmppError(f"{option} cannot be read: {str(error).splitlines()[0]}") from None
        if isinstance(given, str) and "Alias" in tree:
            raise TmppError(f"{option} cannot be read: {tree['Alias'][1]!r} is out of place")
        _check(tree, option)
        # Polars cannot judge some of SQL's operations without the columns' types.
        with suppress(pl.exceptions.ColumnNotFoundError):
            if not expression.meta.is_row_separable():
                raise _beyond_its_row(option)
        return cls(option, expression, given if isinstance(given, str) else None)

    def __str__(self) -> str:
        return self.sql or str(self.expression)

    def record(self) -> Recorded:
        """The form that a store keeps."""
        return self.sql or {"text": str(self), "polars": _tree(self.expression)}

    @property
    def columns(self) -> list[str]:
        return [*dict.fromkeys(self.expression.meta.root_names())]

    def readings(self) -> list[pl.Expr]:
        """The expression, and then with '2024-01-31' taken as a time, as SQL takes it."""

        def as_time(found: re.Match[str]) -> str:
            clock = (found[3] or " 00:00")[1:]
            seconds = ":00" * (len(clock) == len("12:00"))
            return found[0] if found[1] else f"TIMESTAMP '{found[2]} {clock}{seconds}'"

        if self.sql is None or (dated := _DATE_LITERAL.sub(as_time, self.sql)) == self.sql:
            return [self.expression]
        with suppress(pl.exceptions.PolarsError):
            return [self.expression, pl.sql_expr(dated)]
        return [self.expression]


def conjuncts(expression: pl.Expr) -> Iterator[pl.Expr]:
    """Yield the conditions that AND joins."""
    if _tree(expression).get("BinaryExpr", {}).get("op") in ("And", "LogicalAnd"):
        for operand in expression.meta.pop():
            yield from conjuncts(operand)
    else:
        yield expression


def _tree(expression: pl.Expr) -> Any:
    return json.loads(expression.meta.serialize(format="json"))


def _check(tree: Any, option: str) -> None:
    """Refuse all but columns, constants and operations on single values."""
    if not isinstance(tree, dict) or len(tree) != 1:
        raise _beyond_its_row(option)
    ((kind, node),) = tree.items()
    if kind in ("Column", "Literal"):
        return
    if kind == "Alias":
        return _check(node[0], option)
    if kind == "Function" and _FUNCTIONS.fullmatch(_name(node["function"])):
        operands, settings = node["input"], node["function"]
    elif kind in _OPERANDS:
        operands, settings = [node[key] for key in _OPERANDS[kind]], node.get("dtype")
    else:
        raise _beyond_its_row(option)
    # A type can be that of another expression, which would go unchecked.
    if '"OfExpr"' in json.dumps(settings):
        raise _beyond_its_row(option)
    for operand in operands:
        _check(operand, option)


def _name(function: Any) -> str:
    if not isinstance(function, dict):
        return str(function)
    ((family, member),) = function.items()
    return f"{family} {next(iter(member), '_') if isinstance(member, dict) else member}"


def _beyond_its_row(option: str) -> TmppError:
    return TmppError(
        f"{option} may use only the values of one row, by their names: no aggregates, windows,"
        " selectors or Python functions. For those, filter a Polars lazy frame and pass that"
    )
