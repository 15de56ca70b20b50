"""The scheduling calls that treat a definition's loops as a whole: specializing them, and sharing them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from enum import auto
from typing import Any, Self

from ...ir import schedule
from ...ir.names import escaped
from ...ir.nodes import Call, CallKind, StringImm
from ...ir.traversal import walk
from ...ir.types import HANDLE
from ..language.domains import VarOrRVar, loop_variable
from ..language.entities import shown
from ..language.expr import Expr, ExprLike, index, node_of, text_of, type_of
from ..language.images import Image
from ..language.variables import variables_in
from ..offered import HalideEnum, member_name
from .levels import LoopLevel
from .loops import Schedulable


class LoopAlignStrategy(HalideEnum):
    AlignStart = auto()
    AlignEnd = auto()
    NoAlign = auto()
    Auto = auto()


class PrefetchBoundStrategy(HalideEnum):
    Clamp = auto()
    GuardWithIf = auto()
    NonFaulting = auto()


_Align = LoopAlignStrategy | Sequence[tuple[VarOrRVar, LoopAlignStrategy]]


class WholeStage(Schedulable):
    def _text(self, text: str, role: str) -> StringImm:
        if not isinstance(text, str):
            self._refuse(f"{role} must be a string, not {text!r}")
        return StringImm(HANDLE, escaped(text))

    def _specialization(self, condition: ExprLike) -> tuple[int, ...]:
        """The path to it. A new one starts with the schedule so far."""
        test, own = Expr(condition), self._schedule
        # A Python bool is an integer to Expr.
        test = test != 0 if isinstance(condition, bool) else test
        if not type_of(test).is_bool:
            self._refuse(f"specialize takes a condition of type bool, not {text_of(test)}")
        calls = [node for node in walk(node_of(test)) if isinstance(node, Call) and node.kind is not CallKind.IMAGE]
        if moving := variables_in(test) + [call.name for call in calls]:
            self._refuse(f"the condition {text_of(test)} depends on {shown(moving[0])}: use Params and buffers' shapes")
        conditions = [each.condition for each in own.specializations]
        if node_of(test) in conditions:
            return (*self._path, conditions.index(node_of(test)))
        if own.failure:
            self._refuse("no specialization can follow specialize_fail")
        self._state.uses |= test._uses
        new = schedule.Specialization(node_of(test), replace(own, specializations=()))
        self._change(specializations=(*own.specializations, new))
        return (*self._path, len(conditions))

    def specialize_fail(self, message: str) -> None:
        """A run in which none of the specializations applies raises a HalideError with this message."""
        if self._schedule.failure:
            self._refuse("specialize_fail can be called only once")
        if not self._text(message, "the message of specialize_fail").value:
            self._refuse("specialize_fail needs a message")
        self._change(failure=self._text(message, "the message"))

    def compute_with(
        self,
        stage: Schedulable | LoopLevel | None = None,
        var: VarOrRVar | _Align | None = None,
        align: _Align = LoopAlignStrategy.Auto,
        *,
        loop_level: LoopLevel | None = None,
    ) -> Self:
        """Shares the loops from the outermost to that over `var` with a stage of another Func."""
        other, given = loop_level or stage, align
        if isinstance(other, LoopLevel):
            level, given = other._level, align if var is None else var  # type: ignore[assignment]
        elif isinstance(other, Schedulable):
            level = schedule.LoopLevel(other._state.name, loop_variable(var)._name, other._stage)  # type: ignore[arg-type]
        else:
            self._refuse(f"compute_with takes a Func or an update and a variable, or a LoopLevel, not {other!r}")
        if level is None or level == schedule.ROOT:
            self._refuse("compute_with needs a loop of another Func")
        if level.func == self._state.name:
            self._refuse("it cannot be computed with a stage of its own Func")
        if self._path or self._schedule.specializations:
            self._refuse(f"it cannot be computed with {shown(level.func)}, since it has specializations")
        if isinstance(given, Sequence) and all(isinstance(pair, Sequence) and len(pair) == 2 for pair in given):
            pairs = [(loop_variable(each)._name, strategy) for each, strategy in given]
        else:
            pairs = [(level.var, given)]  # type: ignore[list-item]
        alignments = tuple((name, schedule.LoopAlignStrategy[member_name(LoopAlignStrategy, s)]) for name, s in pairs)
        return self._change(compute_with=schedule.ComputeWith(level.func, level.stage or 0, level.var, alignments))

    def prefetch(self, *args: Any, **keywords: Any) -> Self:
        """`prefetch(func or image, at, from, offset, strategy)` is only checked: the compiler places its own."""
        names = ("image" if "image" in keywords else "func", "at", "from", "offset", "strategy")
        given = dict(zip(names, args, strict=False)) | keywords
        if len(given) != len(args) + len(keywords) or not set(names[:3]) <= given.keys() <= set(names):
            self._refuse("prefetch takes a Func or an image, two variables, and optionally an offset and a strategy")
        if not isinstance(source := given[names[0]], Schedulable | Image):
            self._refuse(f"prefetch takes a Func or an image, not {source!r}")
        loop_variable(given["at"]), loop_variable(given["from"])
        index(given.get("offset", 1), "the offset of a prefetch")
        member_name(PrefetchBoundStrategy, given.get("strategy", PrefetchBoundStrategy.GuardWithIf))
        return self._change()
