"""How IR nodes, types and constants are spelled in egglog. The constructors are declared from these tables."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ...ir.nodes import AssertStmt, Const, For, IfThenElse
from ...ir.operators import OPERATORS, TAGS
from ...ir.types import I64, SCALAR_TYPES, U64, Type

MARKERS = (*TAGS, "strict_float")
TYPES = {type_.short_name: type_ for type_ in SCALAR_TYPES}

# These operators have a table each, which keeps joins small. The rest share Op1, Op2 and Op3.
_ARITHMETIC = ("add", "sub", "mul", "div", "mod", "min", "max")
OWN_TABLE = {
    name: name.capitalize() for name in (*_ARITHMETIC, "eq", "ne", "lt", "le", "and", "or", "not", "select", "cast")
}

STATEMENTS = (For, IfThenElse, AssertStmt)  # those that an analysis reads


def _operand_columns(kind: Any) -> str:
    return "".join("x" for field in fields(kind) if field.type in ("Expr", "Stmt"))


# The columns after the context and the type: `n` a number, `o` a word, `x` a node, `l` a list of nodes.
LANE_BY_LANE = {
    **{table: "x" * OPERATORS[name].arity for name, table in OWN_TABLE.items()},
    **{f"Op{arity}": "o" + "x" * arity for arity in sorted({operator.arity for operator in OPERATORS.values()})},
}
# `vectors.py` says what the numbers and words of these hold.
CHANGING_LANES = {
    **{name.capitalize(): "n" + "x" * OPERATORS[name].arity for name in ("broadcast", "ramp")},
    "Slice": "nx",
    "Interleave": "l",
    "Shuffle": "ol",
}
# The number of these stands for a node of `Terms.fields`, so no user's text gets to egglog.
WITH_FIELDS = {
    "Var": "n",
    "Load": "nx",  # with no predicate
    **{kind.__name__: "n" + _operand_columns(kind) for kind in STATEMENTS},
    "Other": "nl",
}
COLUMNS = {
    **LANE_BY_LANE,
    "Const": "n",  # floats and uint64 as bit patterns
    **WITH_FIELDS,
    **CHANGING_LANES,
    "Named": "ol",  # what an `operator` line computes. Only rules make one, and only extraction reads it
}
_SORTS = {"n": "i64", "o": "String", "x": "Node", "l": "Nodes"}


def declarations() -> Iterator[str]:
    """What `terms.egg` starts from: the constructors, and the rules that type their nodes."""
    yield "(sort Node) (datatype Nodes (Nil) (Cons Node Nodes)) (constructor Skip (i64) Node)"
    for table, columns in COLUMNS.items():
        yield f"(constructor {table} (i64 String {' '.join(_SORTS[column] for column in columns)}) Node)"
    yield "(relation typed (Node i64 String)) (relation opaque (Node i64 String))"
    yield "(relation commutes (String String))"  # an operator, and its operands' type
    for table in (*LANE_BY_LANE, "Const", "Var", "Load", "Other"):
        cells = " ".join("abcd"[: len(COLUMNS[table])])
        is_opaque = table == "Cast" or table not in (*OWN_TABLE.values(), "Const", "Var")
        yield f"(rule ((= e ({table} w t {cells}))) (({'opaque' if is_opaque else 'typed'} e w t)))"


def commuting_rules() -> Iterator[str]:
    """What `commutativity.egg` starts from."""
    for name, table in OWN_TABLE.items():
        if name != "cast" and (types := OPERATORS[name].commutes_on):
            condition = "" if types == OPERATORS[name].domain else f' (commutes "{name}" t)'
            yield f"(rule ((= e ({table} w t a b)){condition}) ((union e ({table} w t b a))))"


def table_of(operator: str) -> str:
    return OWN_TABLE.get(operator) or f"Op{OPERATORS[operator].arity}"


def application(operator: str, context: str, type_: Type, operands: list[str]) -> str:
    name = [] if operator in OWN_TABLE else [f'"{operator}"']
    return f'({table_of(operator)} {context} "{type_.short_name}" {" ".join(name + operands)})'


def listed(operands: list[str]) -> str:
    return "".join(f"(Cons {operand} " for operand in operands) + "(Nil)" + ")" * len(operands)


def pattern_of(constant: Const) -> int:
    """The constant as an i64. egglog's own floats would confuse the two zeros."""
    if constant.type.is_float:
        return int(struct.unpack("<q", struct.pack("<d", constant.value))[0])
    return I64.wrap(int(constant.value))


def constant_of(type_: Type, pattern: int) -> Const:
    if type_.is_float:
        return Const(type_, struct.unpack("<d", struct.pack("<q", pattern))[0])
    return Const(type_, type_.wrap(pattern))


def table_facts() -> Iterator[str]:
    """The type and operator tables, for the analyses."""
    for name, type_ in TYPES.items():
        yield f'({"index" if type_.is_index else "machine"}-type "{name}")'
        if type_.is_float:
            yield f'(float-type "{name}")'
        if type_.is_integer:
            yield f'(integer-type "{name}" {type_.lowest} {min(type_.highest, I64.highest)})'
            if type_ != U64:
                yield f'(bounded-type "{name}" {type_.lowest} {type_.highest})'
            if not type_.is_index:
                yield f'(wrapping-type "{name}")'
    for operator in OPERATORS.values():
        yield from (f'(commutes "{operator.name}" "{type_.short_name}")' for type_ in operator.commutes_on)
    yield from (f'(marker "{name}")' for name in MARKERS)


INPUT_RELATION = "(relation row (String i64 i64 String String i64 i64 i64 i64))"


def input_commands() -> Iterator[str]:
    """Terms arrive as numbered rows in a file, which is many times faster than as egglog expressions."""
    yield "(ruleset input)"
    yield "(constructor InputList (i64) Nodes)"
    actions = {
        "Nil": "(union (InputList id) (Nil))",
        "Cons": "(union (InputList id) (Cons (Input a) (InputList b)))",
        "Skip": "(union (Input id) (Skip w))",
        "mark": "(mark o (Input a) n)",
        "rank": "(set (leaf-rank (Input a)) n)",
    }
    for table, columns in COLUMNS.items():
        operands = iter("abc")
        cells = [
            {"x": "(Input {})", "l": "(InputList {})"}[column].format(next(operands)) if column in "xl" else column
            for column in columns
        ]
        if table != "Named":
            actions[table] = f"(union (Input id) ({table} w t {' '.join(cells)}))"
    for kind, action in actions.items():
        yield f'(rule ((row "{kind}" id w t o n a b c)) ({action}) :ruleset input)'
