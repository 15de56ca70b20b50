"""How lanes are spelled in egglog: the contexts of vectors, and the three readings of a shuffle.

The number of a `Broadcast` or a `Ramp` is its lanes. A shuffle is a `Slice` if it takes evenly spaced lanes of one
vector, an `Interleave` if it takes a lane of each vector in turn, and else a `Shuffle`, whose word lists its picks.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ...ir.operators import OPERATORS
from .schema import LANE_BY_LANE

LANE_BITS = 32  # a context's number has its lanes, less one, above so many bits
SCALAR_MASK = (1 << LANE_BITS) - 1
FIELD_BITS = 21  # for each of a slice's three numbers
FIELD_MASK = (1 << FIELD_BITS) - 1


def context_with(scalars: int, lanes: int) -> int:
    return scalars + (lanes - 1 << LANE_BITS)


def lanes_in(context: int) -> int:
    return (context >> LANE_BITS) + 1


class Slice(NamedTuple):
    first: int
    stride: int
    lanes: int

    @property
    def number(self) -> int:
        return self.first + (self.lanes << FIELD_BITS) + (self.stride << 2 * FIELD_BITS)

    @staticmethod
    def from_number(number: int) -> Slice:
        return Slice(number & FIELD_MASK, number >> 2 * FIELD_BITS, number >> FIELD_BITS & FIELD_MASK)

    @property
    def picks(self) -> tuple[int, ...]:
        return tuple(self.first + self.stride * lane for lane in range(self.lanes))


def as_slice(vectors: int, picks: tuple[int, ...]) -> Slice | None:
    found = Slice(picks[0], picks[1] - picks[0] if picks[1:] else 1, len(picks))
    return found if vectors == 1 and found.picks == picks else None


def interleaving(vectors: int, lanes: int) -> tuple[int, ...]:
    """The picks that interleave so many vectors, each of so many lanes."""
    return tuple(vector * lanes + lane for lane in range(lanes) for vector in range(vectors))


def word_of(picks: Sequence[int]) -> str:
    return "-".join(map(str, picks))


def picks_in(word: str) -> tuple[int, ...]:
    return tuple(map(int, word.split("-")))


def lane_by_lane_rules() -> Iterator[str]:
    """For each table, the two rules that `lanes.egg` speaks of."""
    for table, columns in LANE_BY_LANE.items():
        scalars, word = list("abc"[: columns.count("x")]), "op " * ("o" in columns)
        conditions = OPERATORS[table.lower()].conditions if table.lower() in OPERATORS else 0
        types = ['"bool"'] * conditions + ["u"] * (len(scalars) - conditions)
        vectors = [f"(Broadcast v {type_} n {scalar})" for type_, scalar in zip(types, scalars, strict=True)]
        outside = f"(Broadcast v t n ({table} w t {word}{' '.join(scalars)}))"
        inside = f"({table} v t {word}{' '.join(vectors)})"
        # `typed` fails for the operand of a strict_float, which has a context of its own.
        yield f"(rule ((= e {outside}) (> n 1) (typed {scalars[-1]} w u)) ((union e {inside})))"
        yield f"(rule ((= e {inside}) (= w (& v {SCALAR_MASK}))) ((union e {outside})))"
