"""A case is one thing that a line claims: at one choice of types, in one direction."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..ir.buffers import Array
from ..ir.nodes import Expr
from ..rules.language import Choices
from .reports import Value
from .smt.solver import Solver


@dataclass(frozen=True)
class Refutation:
    values: Mapping[str, Value]
    description: str  # the values, and what goes wrong at them


class Case(ABC):
    choices: Choices
    nodes: Sequence[Expr]  # all that the solver is asked about
    is_real = False

    @abstractmethod
    def decide(self, solver: Solver, is_patient: bool) -> Refutation | bool:
        """True is a proof, and False says that the solver gave up."""

    @abstractmethod
    def search(self) -> Refutation | None:
        """A longer look for a counterexample, once the solver has given up."""

    @abstractmethod
    def never_applies(self, solver: Solver) -> str | None:
        """The cause, if it is known to be true only because nothing meets its conditions."""

    @property
    def obstacle(self) -> str | None:
        """Why it was left undecided, if that was not for want of a better solver."""
        return None

    def new_overflow(self, solver: Solver) -> str | None:
        """Values at which it brings in an overflow, in words."""
        return None

    def caution(self) -> str | None:
        """Something that it changes although it is true, in words."""
        return None


def as_text(value: object) -> str:
    return str(value).lower()


def values_of(point: Mapping[str, Array]) -> dict[str, Value]:
    return {name: each.item() for name, each in point.items()}


def place_of(point: Mapping[str, Array]) -> str:
    """The start of a sentence about a point."""
    values = ", ".join(f"{name} = {as_text(each[0])}" for name, each in point.items())
    return f"at {values}, " if values else ""
