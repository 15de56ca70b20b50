"""Halide's interface to its autoschedulers. Each of their names stands for the one automatic scheduler here."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property

from ..ir.errors import HalideError
from .offered import HalideClass
from .target import Target


class AutoschedulerParams(HalideClass):
    def __init__(self, name: str = "", extra: Mapping[str, object] = {}) -> None:
        if not (isinstance(name, str) and isinstance(extra, Mapping)):
            raise HalideError(f"AutoschedulerParams takes a name and a dict, not {name!r} and {extra!r}")
        self.name, self.extra = name, {str(key): str(value) for key, value in extra.items()}

    def __repr__(self) -> str:
        return f"<AutoschedulerParams {self.name!r} {self.extra}>"


class AutoSchedulerResults(HalideClass):
    def __init__(
        self,
        target: Target | None = None,
        autoscheduler_params: AutoschedulerParams | None = None,
        write_source: Callable[[], str] = str,
    ) -> None:
        self.target, self.autoscheduler_params = target, autoscheduler_params or AutoschedulerParams()
        self._write_source = write_source

    @cached_property
    def schedule_source(self) -> str:
        """The schedule as Python calls. Choosing it takes time, so that waits until it is asked for."""
        return self._write_source()


def load_plugin(lib_name: str) -> None:
    """The automatic scheduler is built in, so no library is opened."""
