"""A `bounds` line, at one type, to egglog rules on `lower`, `upper` and `fits`.

A rule takes its types and its constants from a row of a table, so that one rule serves most types of a line.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import product
from typing import NamedTuple, cast

from ...interpreter import ON_WHOLE_NUMBERS
from ...ir.nodes import FALSE, TRUE, Const, Expr, Node, Op, Variable
from ...ir.traversal import fold, free_variables, walk, with_children
from ...ir.types import I64, U64
from ...rules.language import Bound, end_of, is_constant_wildcard
from .patterns import Compiler, conjuncts
from .primitives import COMPARISONS, on_whole_numbers
from .schema import OWN_TABLE, TYPES

# With a constant of this size, a proof may rest on an int32 or int64 term being in range, as a built one may not be.
_LARGE = 256
_TYPE_NAME = re.compile(f'"(?:{"|".join(TYPES)})"')


class Template(NamedTuple):
    """A rule whose query also reads `cells` from a row of a table, in which `row` stands for this type."""

    group: str
    query: str
    actions: str
    cells: tuple[str, ...]
    row: tuple[str, ...]


class _Uncomputable(Exception):
    """A constant that no i64 holds."""


def is_for_egglog(bound: Bound) -> bool:
    """egglog has no float32, so a line that speaks of a float's bounds is left to the direct matcher."""
    nodes = [bound.lhs, *free_variables(bound.lhs), *walk(*_parts(bound))]
    return not any(cast(Expr, node).type.is_float for node in nodes)


@lru_cache(maxsize=4096)
def end_templates(bound: Bound) -> tuple[Template, ...]:
    """Each end stands alone, so two share a rule only if they need the same bounds."""
    if (guard := _settled(bound.guard, bound)) is FALSE:
        return ()
    groups: dict[object, dict[int, Expr]] = {}
    for side, end in enumerate((bound.low, bound.high)):
        if end is not None and _says_something(end := _settled(end, bound), side, bound):
            groups.setdefault(side if end.type.is_bool else _needs(end, guard), {})[side] = end
    found = []
    for ends in groups.values():
        try:
            found.append(_Query(bound).setting(guard, ends))
        except _Uncomputable:
            continue
    return tuple(found)


@lru_cache(maxsize=4096)
def fitting_template(bound: Bound) -> tuple[int, Template] | None:
    """The rule that an int32 or int64 term fits if its operands do, and how many of them must not be negative."""
    lhs = bound.lhs
    if not (isinstance(lhs, Op) and lhs.type.is_index and bound.low and bound.high):
        return None
    operands = [each for each in lhs.args if isinstance(each, Variable) and not is_constant_wildcard(each)]
    if len(set(operands)) < len(lhs.args) or _rests_on_range(bound):
        return None
    numbers = [each for each in operands if each.type.is_integer]
    for floors in sorted(product((lhs.type.lowest, 0), repeat=len(numbers)), key=lambda floors: floors.count(0))[:-1]:
        ends = {end_of(each, "lo"): floor for each, floor in zip(numbers, floors, strict=True)}
        ends |= {end_of(each, "hi"): lhs.type.highest for each in numbers}
        low, high, guard = (cast(Const, _settled(part, bound, (*ends.items(),))).value for part in _parts(bound))
        if guard and lhs.type.lowest <= low and high <= lhs.type.highest:
            return floors.count(0), _Query(bound).fitting(dict(zip(numbers, floors, strict=True)))
    return None


def _parts(bound: Bound) -> list[Expr]:
    return [part for part in (bound.low, bound.high, bound.guard) if part is not None]


def _needs(*parts: Expr) -> frozenset[Variable]:
    """The bounds that they mention. A constant wildcard always has its own."""
    mentioned = frozenset[Variable]().union(*map(free_variables, parts))
    return frozenset(each for each in mentioned if not re.fullmatch(r"lo\(c[0-9]+\)", each.name))


def _says_something(end: Expr, side: int, bound: Bound) -> bool:
    type_ = bound.lhs.type
    if type_.is_index or not isinstance(end, Const):
        return True
    return bool(end.value < type_.highest if side else end.value > type_.lowest)


@lru_cache(maxsize=4096)
def _settled(expr: Expr, bound: Bound, known: tuple[tuple[Variable, int], ...] = ()) -> Expr:
    """With what is constant computed. egglog keeps no bounds of a condition, which is between false and true."""
    values: dict[Node, Node] = {end: Const(end.type, value) for end, value in known}
    for wildcard in free_variables(bound.lhs):
        if wildcard.type.is_bool and not is_constant_wildcard(wildcard):
            values |= {end_of(wildcard, "lo"): FALSE, end_of(wildcard, "hi"): TRUE}

    def computed(node: Node, parts: list[Node]) -> Node:
        if isinstance(node, Op):
            numbers = [int(part.value) for part in parts if isinstance(part, Const)]
            if len(numbers) == len(parts):
                truth = numbers[0] != 0  # a cast here is to or from bool
                return Const(node.type, int(truth if node.op == "cast" else ON_WHOLE_NUMBERS[node.op](*numbers)))
            if node.op == "select" and isinstance(parts[0], Const):
                return parts[2 - numbers[0]]
        return with_children(node, parts)

    return cast(Expr, fold(expr, computed, values))


@lru_cache(maxsize=4096)
def _rests_on_range(bound: Bound) -> bool:
    """Whether the line's proof may rest on its int32 and int64 terms being in range."""
    operators = (node.op for node in walk(bound.lhs) if isinstance(node, Op))
    nodes = walk(bound.lhs, *(_settled(part, bound) for part in _parts(bound)))
    return any(op == "cast" or op not in (*OWN_TABLE, *COMPARISONS) for op in operators) or any(
        (isinstance(node, Const) and abs(node.value) >= _LARGE) or (isinstance(node, Op) and "shift" in node.op)
        for node in nodes
    )


class _Query:
    def __init__(self, bound: Bound) -> None:
        self._bound, self._compiler = bound, Compiler()
        self._compiler.match_term(bound.lhs)
        self._facts = self._compiler.early
        self._numbers: list[int] = []
        self._values: dict[Expr, str] = {}
        self._lets: dict[str, str] = {}
        self._in_range = _rests_on_range(bound)
        self._ends = {
            end_of(wildcard, side): (wildcard, side) for wildcard in free_variables(bound.lhs) for side in ("lo", "hi")
        }

    def setting(self, guard: Expr, ends: Mapping[int, Expr]) -> Template:
        lhs = self._bound.lhs
        for node in cast(Iterator[Expr], walk(lhs) if self._in_range else ()):
            may_overflow = isinstance(node, Op) and node.op in OWN_TABLE and node.op != "cast"
            if node.type.is_index and (may_overflow or node in self._compiler.wildcards):
                self._facts.append(f"(fits {'root' if node is lhs else self._compiler.pattern(node)})")
        for condition in conjuncts(guard):
            self._require(condition)
        if lhs.type.is_bool:
            ((side, end),) = ends.items()
            self._facts.append(f"(= {self._value(end)} {1 - side})")
            return self._template("intervals-merges", f'(union root (Const w "bool" {1 - side}))')
        actions = [f"(set ({('lower', 'upper')[side]} root) {self._value(end)})" for side, end in ends.items()]
        return self._template("intervals-steps", " ".join(actions))

    def fitting(self, floors: Mapping[Variable, int]) -> Template:
        needed = _needs(*(_settled(part, self._bound) for part in _parts(self._bound)))
        for operand, floor in floors.items():
            name = self._compiler.wildcards[operand]
            if not floor:
                self._facts.append(f"(>= (lower {name}) 0)")
            if end_of(operand, "hi") in needed or (floor and end_of(operand, "lo") in needed):
                self._facts.append(f"(fits {name})")
        return self._template("overflow-steps", "(fits root)")

    def _template(self, group: str, actions: str) -> Template:
        query = " ".join(self._facts)
        types = {name: f"t{index}" for index, name in enumerate(dict.fromkeys(_TYPE_NAME.findall(query)))}
        cells = (*types.values(), *(f"n{index}" for index in range(len(self._numbers))))
        row = (*types, *map(str, self._numbers))
        return Template(group, _TYPE_NAME.sub(lambda name: types[name[0]], query), actions, cells, row)

    def _require(self, condition: Expr) -> None:
        if not (isinstance(condition, Op) and condition.op in COMPARISONS):
            self._facts.append(f"(= {self._value(condition)} 1)")
            return
        sides = list(condition.args)
        # Whatever egglog computes is at most the highest i64.
        if (larger := {"le": 1, "ge": 0}.get(condition.op)) is not None and isinstance(limit := sides[larger], Const):
            sides[larger] = Const(limit.type, min(limit.value, I64.highest))
        self._facts.append(f"({COMPARISONS[condition.op]} {' '.join(map(self._value, sides))})")

    def _number(self, value: int) -> str:
        if not I64.lowest <= value <= I64.highest:
            raise _Uncomputable
        self._numbers.append(value)
        return f"n{len(self._numbers) - 1}"

    def _let(self, text: str) -> str:
        """A variable for the value. Computed in the query, one that overflows fails the match."""
        if text not in self._lets:
            self._lets[text] = f"k{len(self._lets)}"
            self._facts.append(f"(= {self._lets[text]} {text})")
        return self._lets[text]

    def _value(self, expr: Expr) -> str:
        if isinstance(expr, Const):
            return self._number(int(expr.value))
        if expr not in self._values:
            self._values[expr] = self._operation(expr) if isinstance(expr, Op) else self._end(cast(Variable, expr))
        return self._values[expr]

    def _operation(self, node: Op) -> str:
        last = node.args[-1]
        if node.op == "shift_right" and isinstance(last, Const) and 0 <= last.value < I64.bits:
            return self._let(f"(>> {self._value(node.args[0])} {last.value})")
        operands = list(map(self._value, node.args))
        if node.op == "cast":
            return on_whole_numbers("ne", [*operands, "0"], self._let) if node.type.is_bool else operands[0]
        return on_whole_numbers(node.op, operands, self._let)

    def _end(self, end: Variable) -> str:
        wildcard, side = self._ends[end]
        type_ = wildcard.type
        if is_constant_wildcard(wildcard):
            name = self._compiler.values[wildcard]
            self._facts += [f"(>= {name} 0)"] * (type_ == U64)  # it is a bit pattern
            return name
        name = self._let(f"({'lower' if side == 'lo' else 'upper'} {self._compiler.wildcards[wildcard]})")
        if not (self._in_range and type_.is_index):
            return name
        # The term fits, though its bounds may not.
        lowest, highest = self._number(type_.lowest), self._number(type_.highest)
        self._facts.append(f"(<= {name} {highest})" if side == "lo" else f"(>= {name} {lowest})")
        return self._let(f"(max {name} {lowest})" if side == "lo" else f"(min {name} {highest})")
