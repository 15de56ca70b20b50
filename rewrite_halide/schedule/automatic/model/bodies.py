"""What one definition computes and reads, in terms of its variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from math import inf, prod
from typing import NamedTuple

import numpy as np

from ....engine.direct import constant, plus
from ....interpreter import evaluate_each
from ....ir.definitions import Definition, Function
from ....ir.nodes import Call, CallKind, Const, Expr, Node, Op, Variable
from ....ir.operators import APPROXIMATIONS, TAGS
from ....ir.traversal import children, fold, free_variables, walk
from ...accesses import calls_in, expressions_of, pure_dimensions
from .forms import Form, Forms, Point, Range
from .sizes import MOST_CHANNELS

LONGEST_PERIOD = 8

_LIBRARY = ("sin", "cos", "tan", "sinh", "cosh", "tanh", "asin", "acos", "atan", "asinh", "acosh", "atanh", "atan2")
_INSTRUCTIONS = {
    **dict.fromkeys((*TAGS, "strict_float", "reinterpret"), 0),
    **dict.fromkeys(_LIBRARY, 120),
    **dict.fromkeys(APPROXIMATIONS, 14),
    "pow": 60,
    "exp": 26,
    "log": 30,
    "sqrt": 12,
    "absd": 3,
}


class Read(NamedTuple):
    target: str
    element: int  # of a Tuple
    bits: int
    point: Point

    @property
    def variables(self) -> frozenset[str]:
        return frozenset[str]().union(*[form.variables for form in self.point])

    def stride(self, var: str, strides: Mapping[int, int]) -> float:
        """In elements, for a step of a variable. Infinite where that is irregular, or rests on an unknown stride."""
        if any(var in form.scattered for form in self.point):
            return inf
        return float(sum(abs(slope * strides.get(d, inf)) for d, f in enumerate(self.point) if (slope := f.slope(var))))

    def axis(self, var: str) -> int | None:
        """The one dimension that a variable moves, if it does so in short and regular steps."""
        moved = [d for d, form in enumerate(self.point) if var in form.variables]
        return moved[0] if len(moved) == 1 and self.stride(var, {moved[0]: 1}) <= MOST_CHANNELS else None


class Work(NamedTuple):
    """The operators that depend on one set of variables."""

    variables: frozenset[str]
    is_for_edges: bool  # a loop's steady state does without them
    operators: int
    instructions: float
    bits: float  # summed over the instructions


class Code(NamedTuple):
    reads: tuple[Read, ...]
    work: tuple[Work, ...]


class Switch(NamedTuple):
    """The condition of a select that unrolling can settle."""

    condition: Expr
    periods: tuple[tuple[str, int], ...]  # along each of its variables; 0 if it does not repeat


class Body:
    """`stage` is `definition`, with variables for its fixed loads. `domain` has the range of each RVar."""

    def __init__(self, function: Function, index: int, stage: Definition, domain: Mapping[str, Range], forms: Forms):
        self.definition, self._stage, self._forms, self._name = function.stages[index], stage, forms, function.name
        self.pure = tuple(function.vars[d] for d in sorted(pure_dimensions(function, stage)))
        self.ranges = domain
        # Several stages may use one RDom, so each has its own names for the steps.
        names = {rvar: f"{rvar} of {function.name} {index}" for rvar in domain}
        self.sizes = {names[rvar]: span.size for rvar, span in domain.items()}
        self.domain = {r: Form(((names[r], 1),), Range(span.low, span.low)) for r, span in domain.items()}
        self.steps = prod(self.sizes.values())
        self.is_open = any(constant(plus(rvar.extent, 0)) is None for rvar in stage.domain)  # its steps may be others
        self._counters, self._free = frozenset((*self.pure, *domain)), dict[Node, frozenset[str]]()
        self.store = tuple(map(forms.of, stage.args))
        self.scatters = any(form.scattered for form in self.store)
        self._nodes = [node for node in walk(*expressions_of(stage)) if isinstance(node, Expr)]
        self.tagged = frozenset[str]().union(*(self._variables(node) for node in self._nodes if _is_tag(node)))
        # Lanes along these would part at the predicate.
        self.diverging = frozenset[str]().union(*map(self._variables, calls_in([stage.predicate])))
        self._codes: dict[frozenset[tuple[Expr, bool]], Code] = {}

    @cached_property
    def code(self) -> Code:
        """With both sides of every select."""
        return self.code_at({})

    @cached_property
    def widest(self) -> int:
        """The bits of its widest value."""
        return max(node.type.bits for node in walk(*self._stage.values, below=self._computed) if isinstance(node, Expr))

    @cached_property
    def has_floats(self) -> bool:
        return any(node.type.is_float for node in self._nodes)

    @cached_property
    def boundaries(self) -> tuple[Work, ...]:
        """The arithmetic of its tagged coordinates. No loop is rid of that if they depend on data, or on its steps."""
        args = dict.fromkeys(arg for call in calls_in(self._stage.values) for arg in call.args) if self.tagged else ()
        found = []
        for arg in (arg for arg in args if not self._forms.of(arg).scattered):
            operators = [node for node in walk(arg) if isinstance(node, Op) and self._variables(node)]
            if any(map(_is_tag, operators)):
                count = sum(map(_instructions, operators))
                found.append(Work(self._variables(arg), True, len(operators), count, count * arg.type.bits))
        return tuple(found)

    @cached_property
    def switches(self) -> tuple[Switch, ...]:
        conditions = dict.fromkeys(node.args[0] for node in self._nodes if _is_select(node) and isinstance(node, Op))
        settled = (c for c in conditions if not calls_in([c]) and {v.name for v in free_variables(c)} <= self._counters)
        return tuple(Switch(condition, _periods(condition)) for condition in settled)

    def code_at(self, values: Mapping[str, Form]) -> Code:
        """With only the chosen side of each select that these values of its variables settle."""
        chosen = {}
        for condition, periods in self.switches if values else ():
            numbers = tuple((var, values[var].remainder(period)) for var, period in periods)
            if all(number is not None for _, number in numbers):
                chosen[condition] = _holds(condition, numbers)
        if (key := frozenset(chosen.items())) not in self._codes:
            self._codes[key] = self._code(chosen)
        return self._codes[key]

    def _variables(self, node: Node) -> frozenset[str]:
        def combine(part: Node, below: list[frozenset[str]]) -> frozenset[str]:
            if isinstance(part, Call) and part.name == self._name:  # its value so far, which each step changes
                return self._counters
            if _is_short_remainder(part):  # each vector has the same
                return frozenset()
            return self._counters & {part.name} if isinstance(part, Variable) else frozenset[str]().union(*below)

        return fold(node, combine, self._free)

    def _computed(self, node: Node) -> Sequence[Node]:
        """A regular coordinate costs nothing: it becomes a part of an address."""
        if not isinstance(node, Call) or node.kind is CallKind.INTRINSIC:
            return children(node)
        return [arg for arg in node.args if self._forms.of(arg).scattered]

    def _code(self, chosen: Mapping[Expr, bool]) -> Code:
        def live(node: Node) -> Sequence[Node]:
            if isinstance(node, Op) and _is_select(node) and node.args[0] in chosen:
                return [node.args[1 if chosen[node.args[0]] else 2]]
            return self._computed(node)

        def likely(node: Node) -> Sequence[Node]:
            parts = live(node)
            return [part for part in parts if _is_tag(part)] or parts

        stage = self._stage
        roots = stage.predicate, *stage.values, *(arg for arg in stage.args if self._forms.of(arg).scattered)
        nodes, steady = list(walk(*roots, below=live)), set(walk(*roots, below=likely))
        groups: dict[tuple[frozenset[str], bool], list[tuple[float, int]]] = defaultdict(list)
        for node in nodes:
            if isinstance(node, Op) and not (_is_select(node) and node.args[0] in chosen):
                bits = max(node.type.bits, node.args[-1].type.bits, 8)
                groups[self._variables(node), node not in steady].append((_instructions(node), bits))
        work = (
            Work(*key, len(ops), sum(count for count, _ in ops), sum(count * bits for count, bits in ops))
            for key, ops in groups.items()
            if key[0]
        )
        calls = calls_in(node for node in nodes if isinstance(node, Call) and node.kind is not CallKind.INTRINSIC)
        reads = (Read(c.name, c.value_index, max(c.type.bits, 8), tuple(map(self._forms.of, c.args))) for c in calls)
        return Code(tuple(reads), tuple(work))


def _is_tag(node: Node) -> bool:
    return isinstance(node, Op) and node.op in TAGS


def _is_short_remainder(node: Node) -> bool:
    is_remainder = isinstance(node, Op) and node.op == "mod" and isinstance(node.args[0], Variable)
    return is_remainder and getattr(children(node)[1], "value", 0) in (2, 4, 8)


def _is_select(node: Node) -> bool:
    return isinstance(node, Op) and node.op == "select"


def _instructions(node: Op) -> float:
    """An operator's time, as a multiple of an addition's."""
    if node.op == "mul" and node.type.is_float:
        return 0.25  # most are fused with an addition
    if node.op not in ("div", "mod"):
        return _INSTRUCTIONS.get(node.op, 1)
    divisor = node.args[1]
    if not isinstance(divisor, Const):
        return 8 if node.type.is_float else 30
    return 1 if node.type.is_float or int(divisor.value).bit_count() == 1 else 3


@cache
def _holds(condition: Expr, values: tuple[tuple[str, int], ...]) -> bool:
    return bool(evaluate_each(condition, dict(values))[0])


def _periods(condition: Expr) -> tuple[tuple[str, int], ...]:
    """Found by trying the condition at some points."""
    names = sorted(variable.name for variable in free_variables(condition))
    points = np.random.default_rng(0).integers(-8, 24, (len(names), 256), np.int32)

    def moved(var: str, step: int) -> bytes:
        values = {name: row + step * (name == var) for name, row in zip(names, points, strict=True)}
        return np.asarray(evaluate_each(condition, values)[0]).tobytes()

    def period(var: str) -> int:
        here = moved(var, 0)
        return next((step for step in range(2, LONGEST_PERIOD + 1) if moved(var, step) == here != moved(var, 1)), 0)

    return tuple((var, period(var)) for var in names)
