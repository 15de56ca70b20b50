"""LoopLevel: a place in the loops of a Func."""

from __future__ import annotations

from weakref import ref

from ...ir import schedule
from ...ir.errors import HalideError
from ..language.definitions import FuncState
from ..language.domains import VarOrRVar, loop_variable
from ..offered import HalideClass
from .loops import Schedulable


class LoopLevel(HalideClass):
    """With no arguments it stands for inlining, until it is `set`."""

    def __init__(self, func: Schedulable | None = None, var: VarOrRVar | None = None, stage_index: int = -1) -> None:
        self._level: schedule.LoopLevel | None = None
        self._users: list[tuple[ref[FuncState], str]] = []  # with the field of the schedule that each gave it to
        if func is None and var is None:
            return
        if not isinstance(func, Schedulable) or func._stage or func._path or var is None:
            raise HalideError(f"a loop level is a Func and one of its variables, not {func!r} and {var!r}")
        stage = stage_index if stage_index >= 0 else None
        self._level = schedule.LoopLevel(func._state.name, loop_variable(var)._name, stage)

    @classmethod
    def root(cls) -> LoopLevel:
        result = cls()
        result._level = schedule.ROOT
        return result

    @classmethod
    def inlined(cls) -> LoopLevel:
        return cls()

    def stage_index(self) -> int:
        if self._level is None or self._level.stage is None:
            raise HalideError("this loop level names no stage")
        return self._level.stage

    def set(self, other: LoopLevel) -> None:
        """The Funcs that are placed at this level move with it."""
        if not isinstance(other, LoopLevel):
            raise HalideError(f"a loop level can be set to another, not to {other!r}")
        self._level = other._level
        for user, field in self._users:
            if (state := user()) and state.levels[field] is self:
                state.move(field, self._level)

    def _give_to(self, state: FuncState, field: str) -> None:
        state.move(field, self._level)
        state.levels[field] = self
        self._users.append((ref(state), field))
