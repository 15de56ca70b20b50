"""Constant bounds on how far one end lies above another: the size of a window, or which way it moves.

A proof about a long chain of clamps takes cases at each, and runs out after a few. The lines of `clamps.rules` take
one clamp off both ends at a time, so the stages of a chain share their answers. The e-graph gets what they leave open.
"""

from __future__ import annotations

from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard, cast

from ...engine.direct import Bounds, base_and_offset, constant, current_rewriter, minus
from ...ir import build
from ...ir.nodes import TRUE, Expr, Node, Op, Variable
from ...ir.traversal import children, unwind, walk
from ...ir.types import I32
from ...rules.language import Stage
from .host import Host
from .hulls import normalised

if TYPE_CHECKING:
    from ...engine import Engine

_SPARE_STEPS = 16  # for one gap, beyond one for each of its clamps
_MOST_CLAMPS = 16  # of a question that goes to the e-graph whole
_FEW_CLAMPS = 6


class Goal(NamedTuple):
    orders: Sequence[tuple[Expr, Expr]]  # the first of each is to be at most the second
    conditions: Sequence[Expr] = ()


class Gaps:
    def __init__(self, host: Host, engine: Engine) -> None:
        self._host, self._engine = host, engine
        self._lines = current_rewriter().at(Stage.LIMITS)
        self._leaves: dict[Expr, int | None] = {}  # the gaps that no line takes apart, once the e-graph has seen them
        self._start_afresh()

    def ceilings(self, gaps: Sequence[Expr]) -> list[int | None]:
        """The greatest value of each, where it has one."""
        found = self._by_lines(gaps)
        if asked := [gap for gap, size in found.items() if (_is_short(gap) if size is None else self._rounds(gap))]:
            for gap, (_, size) in zip(asked, self._engine.constant_bounds(asked), strict=True):
                found[gap] = min((each for each in (size, found[gap]) if each is not None), default=None)
        return [found[gap] for gap in gaps]

    def proved(self, goals: Sequence[Goal]) -> list[bool]:
        sizes = self._by_lines([minus(low, high) for goal in goals for low, high in goal.orders])

        def rest(goal: Goal) -> Expr:
            open_ = (pair for pair in goal.orders if (size := sizes[minus(*pair)]) is None or size > 0)
            return build.all_of([*(build.le(*pair) for pair in open_), *goal.conditions])

        rests = list(map(rest, goals))
        asked = [each for each in rests if each is not TRUE and _is_short(each)]
        verdicts = dict(zip(asked, self._engine.prove_all(asked), strict=True))
        return [each is TRUE or bool(verdicts.get(each)) for each in rests]

    def is_plainly_at_most(self, low: Expr, high: Expr) -> bool:
        """Whether the lines alone show it."""
        size = self._ceiling_of(minus(low, high))
        return size is not None and size <= 0

    def _rounds(self, gap: Expr) -> bool:
        """Whether the e-graph may do better at little cost. The lines know nothing of a dividend's remainder."""
        quotients = (node for node in walk(gap) if isinstance(node, Op) and node.op == "div")
        return _is_short(gap, _FEW_CLAMPS) and not all(map(self._host.knows, quotients))

    def _start_afresh(self) -> None:
        self._ranges: dict[Expr, tuple[None, Expr | None]] = {}
        self._bounds = Bounds(self._ranges)
        self._new_leaves: list[Expr] = []
        self._steps_left = 0

    def _by_lines(self, gaps: Sequence[Expr]) -> dict[Expr, int | None]:
        found = {gap: self._ceiling_of(gap) for gap in gaps}
        if not (self._new_leaves and any(size is None and not _is_short(gap) for gap, size in found.items())):
            return found
        leaves, self._new_leaves = self._new_leaves, []
        sizes = [size for _, size in self._engine.constant_bounds(leaves)]
        self._leaves.update(zip(leaves, sizes, strict=True))
        if any(size is not None for size in sizes):
            self._start_afresh()
        return {gap: self._ceiling_of(gap) for gap in gaps}

    def _ceiling_of(self, gap: Expr) -> int | None:
        normal = normalised(gap)
        nodes = list(walk(normal))
        self._ranges |= {node: (None, None) for node in nodes if isinstance(node, Variable) and node.type == I32}
        self._steps_left = _SPARE_STEPS + sum(map(_is_clamp, nodes))
        return unwind(self._ceiling(normal))

    def _ceiling(self, term: Expr) -> Generator[Any, Any, int | None]:
        base, offset = base_and_offset(term)
        if base is None:
            return offset
        for part in walk(base, below=lambda node: () if _is_gap(node) or node in self._ranges else children(node)):
            if _is_gap(part) and part not in self._ranges:
                size = yield self._by_parts(part)
                self._ranges[part] = None, None if size is None else build.i32(size)
        size = constant(self._bounds.of(base).max)
        return None if size is None or abs(size + offset) >= I32.highest else size + offset

    def _by_parts(self, gap: Op) -> Generator[Any, Any, int | None]:
        if not self._steps_left or any(map(self._host.knows, gap.args)):
            return None
        self._steps_left -= 1
        rewriter, is_leaf = current_rewriter(), True
        for other, _ in self._lines.alternatives(gap, rewriter):
            is_leaf, size = False, (yield self._ceiling(rewriter.rewritten(other)))
            if size is not None:
                return cast(int, size)
        if is_leaf and gap not in self._leaves and _is_short(gap):
            self._new_leaves.append(gap)
        return self._leaves.get(gap)


def _is_gap(node: Node) -> TypeGuard[Op]:
    return isinstance(node, Op) and node.op == "sub" and node.type == I32 and constant(node.args[0]) is None


def _is_clamp(node: Node) -> bool:
    return isinstance(node, Op) and node.op in ("min", "max")


def _is_short(question: Expr, most: int = _MOST_CLAMPS) -> bool:
    return sum(map(_is_clamp, walk(question))) <= most
