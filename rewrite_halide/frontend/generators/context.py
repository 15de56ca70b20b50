"""The Target and the autoscheduler that generators are made for."""

from __future__ import annotations

import copy
from contextvars import ContextVar
from typing import Self

from ...ir.errors import HalideError
from ..autoschedulers import AutoschedulerParams
from ..offered import HalideClass
from ..target import Target

_entered: ContextVar[tuple[GeneratorContext, ...]] = ContextVar("generator_contexts", default=())


class GeneratorContext(HalideClass):
    """A generator takes the context of the innermost `with` block around the place where it is made."""

    def __init__(self, target: Target, autoscheduler_params: AutoschedulerParams | None = None) -> None:
        if not isinstance(target, Target) or not isinstance(autoscheduler_params, AutoschedulerParams | None):
            raise HalideError(
                f"a GeneratorContext takes a Target and optionally AutoschedulerParams, not {target!r} "
                f"and {autoscheduler_params!r}"
            )
        self._target = copy.copy(target)
        self._autoscheduler = copy.deepcopy(autoscheduler_params) or AutoschedulerParams()

    def target(self) -> Target:
        return copy.copy(self._target)

    def autoscheduler_params(self) -> AutoschedulerParams:
        return copy.deepcopy(self._autoscheduler)

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        _entered.set(_entered.get()[:-1])

    def __repr__(self) -> str:
        return f"<GeneratorContext {self._target}>"


def active_generator_context() -> GeneratorContext:
    if not _entered.get():
        raise HalideError("no GeneratorContext is active: use `with hl.GeneratorContext(hl.get_host_target()):`")
    return _entered.get()[-1]
