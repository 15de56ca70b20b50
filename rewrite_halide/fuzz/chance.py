"""Seeded choices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from random import Random
from typing import TypeVar

import numpy as np

from ..check.generator import Generator
from ..check.samples import sample
from ..ir.buffers import Array
from ..ir.types import Type

_T = TypeVar("_T")


class Chance(Random):
    def happens(self, probability: float) -> bool:
        return self.random() < probability

    def one_of(self, *choices: _T) -> _T:
        return self.choice(choices)

    def values(self, type_: Type, count: int, hints: Iterable[int | float] = ()) -> Array:
        return sample(type_, count, np.random.default_rng(self.getrandbits(64)), hints)

    def modest(self, type_: Type) -> int | float:
        if type_.is_bool:
            return self.randrange(2)
        if type_.is_float:
            return self.one_of(0.0, 1.0, 2.0, -1.0, 0.5, 0.1, 3.0, -2.5, 255.0)
        return self.one_of(0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 16, 100) * (-1 if type_.is_signed and self.happens(0.3) else 1)

    def awkward(self, type_: Type) -> int | float:
        return self.modest(type_) if self.happens(0.5) else self.values(type_, 1)[0].item()

    def generator(self, operators: Iterable[str], types: Sequence[Type], is_modest: bool = False) -> Generator:
        return Generator(self.randrange, self.modest if is_modest else self.awkward, operators, types)
