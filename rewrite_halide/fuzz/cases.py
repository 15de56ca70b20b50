"""What the two kinds of case, a pipeline and a batch of expressions, have in common."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from ..backend import choose_device
from ..engine import Engine
from ..ir.buffers import Array
from ..ir.errors import HalideError, InternalError
from ..rules.language import Rule, load_rules
from ..rules.library import builtin_rules

PathLike = str | os.PathLike[str]


class Setup(NamedTuple):
    """The compiler under test."""

    rules: tuple[str, ...] = ()  # added files
    without: tuple[str, ...] = ()

    @classmethod
    def of(cls, rules: PathLike | Iterable[PathLike], without: str | Iterable[str]) -> Setup:
        paths = [rules] if isinstance(rules, str | os.PathLike) else rules
        names = [without] if isinstance(without, str) else without
        return cls(tuple(map(os.path.abspath, paths)), tuple(" ".join(names).replace(",", " ").split()))

    def added_rules(self) -> list[Rule]:
        return load_rules(*self.rules)

    def check(self) -> None:
        """A wrong name or a missing device is the user's to mend, and no finding."""
        Engine([*builtin_rules(), *self.added_rules()], without=self.without)
        choose_device()


class Step(NamedTuple):
    """Announced before it starts, so that a crash or a hang has a place."""

    name: str
    size: int = 1  # pipelines or expressions
    laws: tuple[str, ...] = ()  # those that the algebra used, if the step tries its work


def laws_of(steps: Iterable[Step]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(law for step in steps for law in step.laws))


class Mismatch(AssertionError):
    """The step that was last announced went wrong."""

    def __init__(self, detail: str, kind: str = "wrong result", culprit: Case | None = None) -> None:
        super().__init__(detail)
        self.kind, self.culprit = kind, culprit  # a part of the case that should fail by itself

    @classmethod
    def of(cls, error: BaseException) -> Mismatch:
        """For an error that a right program cannot cause.

        Refusals are of one kind if they are worded alike, and other errors if one function raised them.
        """
        if isinstance(error, InternalError):
            error = error.__cause__ or error
        elif isinstance(error, HalideError):
            words = re.findall(r"(?<!\S)[a-z]{2,}(?!\S)", str(error))
            return cls(str(error), f"error: {' '.join(words[:4])}")
        frame = traceback.extract_tb(error.__traceback__)[-1]
        kind = f"{type(error).__name__} in {frame.name}"
        return cls(f"{kind} ({os.path.basename(frame.filename)}:{frame.lineno}): {error}", kind)


class Unfit(Exception):
    """The case shows nothing, as when it overflows int32."""


class Case(Protocol):
    def compare(self, setup: Setup, wanted: str = "") -> Iterator[Step]:
        """Raises Mismatch or Unfit. If one step is `wanted`, those that it does not need may be left out."""

    def smaller(self) -> Iterator[Case]:
        """The boldest cuts first. They need not be valid."""

    def script(self, setup: Setup) -> str: ...


def keywords(**values: object) -> str:
    """For a script: those that are not off or empty, each after a comma."""
    return "".join(f", {name}={value!r}" for name, value in values.items() if value)


def same_bits(a: Array, b: Array) -> Array:
    """For each element. Any NaN is as good as another."""
    return np.asarray((a.view(f"u{a.itemsize}") == b.view(f"u{b.itemsize}")) | ((a != a) & (b != b)))


def are_close(a: Array, b: Array) -> Array:
    """For what the rules of real arithmetic, or a device's own `exp` or `sin`, may round differently."""
    return np.isclose(a, b, rtol=1e-3, atol=1e-4, equal_nan=True) if a.dtype.kind == "f" else same_bits(a, b)
