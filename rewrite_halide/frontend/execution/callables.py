"""Callable: a compiled pipeline as a Python function."""

from __future__ import annotations

from collections import abc
from typing import Any, NoReturn

from ...ir.errors import HalideError
from ..offered import HalideClass


class Callable(HalideClass):
    """It takes the inputs' values and then the output buffers, by position or by name."""

    def __init__(self, label: str, names: abc.Sequence[str], run: abc.Callable[[abc.Sequence[Any]], None]) -> None:
        self._label, self._names, self._run = label, names, run

    def __call__(self, /, *args: Any, **named: Any) -> None:
        self._run(args if len(args) == len(self._names) and not named else bound(self._label, self._names, args, named))

    def __repr__(self) -> str:
        return f"<Callable {self._label}({', '.join(self._names)})>"


def bound(label: str, names: abc.Sequence[str], args: abc.Sequence[Any], named: abc.Mapping[str, Any]) -> list[Any]:
    """A value for each name."""

    def refuse(problem: str) -> NoReturn:
        raise HalideError(f"{label} takes {len(names)} arguments: {', '.join(names)}. But {problem}")

    if len(args) > len(names):
        refuse(f"{len(args)} were given")
    rest = names[len(args) :]
    for name in named:
        if name not in rest:
            refuse(f"{name} was given twice" if name in names else f"{name} was given, which is not one of them")
        if rest.count(name) > 1:
            refuse(f"several are called {name}, so they must be given by position")
    if missing := [name for name in rest if name not in named]:
        refuse(f"no value was given for {', '.join(missing)}")
    return [*args, *(named[name] for name in rest)]
