"""Random conditions on coordinates, as Python text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from ..chance import Chance

# {v} is the coordinate that is followed, {w} another, {k} a small number and {p} a Param.
_LINEAR = (
    *("{v} < {p} + 3", "{v} >= {k} + 2", "{v} > {k}", "{v} <= {w} + {k}", "2 * {v} + {k} < 7", "{v} == {k} + 2"),
    *("{v} / 2 > {p}", "{v} != {p}", "{k} - {v} * 3 <= {p} - 6", "{v} % 2 == 0", "{p} > 0", "hl.min({v}, {w}) < 2"),
)
_COMPARISONS = ("<", "<", "<=", "<=", ">", ">=", "!=", "==")


class _Sampled(NamedTuple):
    """A term, and roughly its value at a point of the region, so that a comparison with it goes both ways."""

    text: str
    value: int


class Conditions:
    """`filled` completes a form for some coordinates. `curved_share` of the comparisons are non-linear."""

    def __init__(self, chance: Chance, filled: Callable[[str, Sequence[str]], str], curved_share: float) -> None:
        self.chance, self.filled, self.curved_share = chance, filled, curved_share

    def compound(self, at: Sequence[str]) -> str:
        chance = self.chance
        parts = [f"({self._comparison(at)})" for _ in range(chance.one_of(1, 1, 2, 2, 3))]
        text = chance.one_of(" & ", " | ").join(parts)
        return f"~({text})" if chance.happens(0.15) else text

    def _comparison(self, at: Sequence[str]) -> str:
        chance, shuffled = self.chance, self.chance.sample(at, len(at))
        if chance.happens(self.curved_share):
            return self.curved(shuffled)
        return self.filled(chance.choice(_LINEAR), shuffled)

    def curved(self, at: Sequence[str]) -> str:
        """A polynomial of the second or third degree, against a limit. It uses the first and the last of `at`."""
        chance = self.chance
        ends = [_Sampled(text, chance.randint(0, 5)) for text in dict.fromkeys((at[0], at[-1]))]
        others = [_Sampled(text, chance.randint(0, 5)) for text in at[1:-1]]
        if chance.happens(0.4):  # a disc, an ellipse or a hyperbola
            terms = [self._product([self._shifted(each)] * 2) for each in (*ends, *others[:1])]
        else:
            pool = [*ends, *others, *([_Sampled(self.filled("{p}", at), 1)] if chance.happens(0.5) else [])]
            degrees = chance.one_of(2, 2, 2, 3), chance.one_of(1, 2)
            terms = [
                self._product([self._shifted(each) for each in (first, *chance.choices(pool, k=degree - 1))])
                for first, degree in zip(ends, degrees, strict=False)
            ]
        total, *rest = terms
        for text, value in rest:
            sign = chance.one_of(1, 1, 1, -1)
            total = _Sampled(f"{total.text} {'+' if sign > 0 else '-'} {text}", total.value + sign * value)
        return self._compared(total, at)

    def _shifted(self, term: _Sampled) -> _Sampled:
        shift = self.chance.one_of(0, 0, 0, 1, 2, 3)
        return _Sampled(f"({term.text} - {shift})", term.value - shift) if shift else term

    def _product(self, factors: Sequence[_Sampled]) -> _Sampled:
        scale = self.chance.one_of(1, 1, 1, 1, 2, 3)
        text = " * ".join(factor.text for factor in factors) + f" * {scale}" * (scale != 1)
        return _Sampled(text, scale * prod(factor.value for factor in factors))

    def _compared(self, polynomial: _Sampled, at: Sequence[str]) -> str:
        chance, (text, value) = self.chance, polynomial
        left, right = chance.one_of(
            *[(text, f"{value}")] * 7,
            (text, f"{{p}} * {{p}} + {value}"),
            (f"({text}) % 5", f"{value % 5}"),
            (f"({text}) / 3", f"{value // 3}"),
            (f"hl.i32(hl.abs({text}))", f"{abs(value)}"),
            (f"hl.f32({text}) * 0.5", f"{value / 2}"),
        )
        return self.filled(f"{left} {chance.choice(_COMPARISONS)} {right}", at)
