"""How IR nodes, types and constants are spelled in egglog. `terms.egg` declares the same constructors."""

from __future__ import annotations

import struct
from collections.abc import Iterator

from ...ir.nodes import Const
from ...ir.operators import OPERATORS, TAGS
from ...ir.types import I64, SCALAR_TYPES, U64, Type

MARKERS = (*TAGS, "strict_float")
TYPES = {type_.short_name: type_ for type_ in SCALAR_TYPES}

# These operators have a table each, which keeps joins small. The rest share Op1, Op2 and Op3.
_ARITHMETIC = ("add", "sub", "mul", "div", "mod", "min", "max")
OWN_TABLE = {
    name: name.capitalize() for name in (*_ARITHMETIC, "eq", "ne", "lt", "le", "and", "or", "not", "select", "cast")
}

# The columns after the context and the type: `n` a number, `o` an operator's name, `x` a node, `l` a list of nodes.
COLUMNS = {
    **{table: "x" * OPERATORS[name].arity for name, table in OWN_TABLE.items()},
    **{f"Op{arity}": "o" + "x" * arity for arity in (1, 2, 3)},
    **dict.fromkeys(("Const", "Var"), "n"),
    "Broadcast": "nx",
    "Ramp": "nxx",
    "Other": "nl",
    "Named": "ol",
    **dict.fromkeys(("For", "IfThenElse"), "nxxx"),
    "AssertStmt": "nxx",
}
# The tables whose number stands for a node of `Terms.fields`.
WITH_FIELDS = ("Var", "Broadcast", "Ramp", "Other", "For", "IfThenElse", "AssertStmt")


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
        if table != "Named":  # only rules make one
            actions[table] = f"(union (Input id) ({table} w t {' '.join(cells)}))"
    for kind, action in actions.items():
        yield f'(rule ((row "{kind}" id w t o n a b c)) ({action}) :ruleset input)'
