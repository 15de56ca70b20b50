"""When a run takes code that there is, and when it gets its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from ....ir.errors import HalideError, InternalError
from ....ir.nodes import Expr, Variable
from .facts import Facts, Signs, Survey, bucket
from .layouts import KnownShapes
from .variant import Number, Variant
from .winners import Winners

T = TypeVar("T")

LEAST_WORK = 1 << 14  # a smaller run is over in about the time of a launch, under any schedule
_LEAST_WORK_ONCE_PROMISED = 1 << 18  # after `compile_jit`
NEAR = 2  # a factor between sizes. It is more than a bucket is wide, so sizes at its edge share a variant
MOST_VARIANTS = 5  # besides the general one, which has no constants
_MOST_WITH_PARAMS = 3  # later ones have only parts of shapes for constants
_MOST_GROWTH = 16  # of the work, over that of the run for which a variant was made


class Variants:
    """Those of one pipeline, on one device and with one set of options."""

    def __init__(
        self, survey: Survey, winners: Winners | None, candidate: int | None = None, is_plain: bool = False
    ) -> None:
        """A `candidate` is one for the run at hand, however small that is."""
        self.survey, self._candidate, self._is_plain = survey, candidate, is_plain
        self._winners = winners
        self._made: dict[Variant, int] = {}  # with the work of the run that each was made for
        self._general: set[KnownShapes] = set()  # the layouts for which it is compiled
        self._is_promised = False
        self._first: dict[Expr, Number | None] = {}
        self._changed: set[Expr] = set()
        # For each variant whose rows were too short: an extent, and up to what value it is to blame. Or else all runs.
        # A refusal may be due to a sign instead, so it says nothing of runs with other signs.
        self._too_short: dict[tuple[Variant, Signs], dict[Expr | None, Number]] = {}

    def general(self, layout: KnownShapes) -> Variant:
        return Variant(layout, (), self.survey.estimates, self._candidate or 0, self._is_plain)

    def promise(self, layout: KnownShapes) -> Variant:
        """The variant to compile ahead of any run."""
        self._general.add(layout)
        self._is_promised = True
        return self.general(layout)

    def expected(self, layout: KnownShapes, facts: Facts, is_partial: bool = False) -> Variant:
        """The variant that a run would get, or one that has these facts if they are partial. Nothing is remembered."""
        existing = self._winner(layout, facts, False, is_partial) or self._existing(layout, facts, False)
        return existing or self._fitted(layout, facts, False)

    def built(
        self, layout: KnownShapes, facts: Facts, is_careful: bool, build: Callable[[Variant], T]
    ) -> tuple[Variant, T]:
        """The variant for a run, and what `build` makes of it."""
        if winner := self._winner(layout, facts, is_careful):
            return winner, build(winner)
        if not self._is_tiny(facts):
            self._observe(facts)
        variant, general = self._existing(layout, facts, is_careful), self.general(layout)
        if variant is None:
            variant = self._fitted(layout, facts, is_careful)
            try:
                result = build(variant)
            except HalideError as error:
                # The refusal is then the same at every size, and a constant is never its cause.
                if isinstance(error, InternalError) or variant == general:
                    raise
                variant, result = general, build(general)
            self._made = {**self._made, variant: facts.work}  # another thread may be reading it
        else:
            result = build(variant)
        if variant == general:
            self._general.add(layout)
        return variant, result

    def to_tune(self, layout: KnownShapes, facts: Facts, is_careful: bool) -> Variant:
        self._observe(facts)
        return self._fitted(layout, facts, is_careful)

    def was_too_short(self, variant: Variant, facts: Facts) -> None:
        """It refused a run that a careful one then made. The size that is furthest below its own takes the blame."""
        usual = dict(variant.usual)
        sizes = self.survey.extents.union(term for term in self.survey.loop_sizes if isinstance(term, Variable))
        extents = ((term, facts.values[term] or 0) for term in sizes if term.name in usual)
        shares = ((value / (usual[term.name] or 1), term.name, term, value) for term, value in extents)
        *_, term, value = min(shares, default=(None, 0))
        key = variant, facts.signs
        self._too_short = {**self._too_short, key: {**self._too_short.get(key, {}), term: value}}

    def _may_take(self, variant: Variant, facts: Facts, is_careful: bool) -> bool:
        if is_careful:
            return not variant.has_long_rows
        limits = self._too_short.get((variant, facts.signs), {}).items()
        return all(term is not None and (facts.values.get(term) or 0) > most for term, most in limits)

    def crown(self, winner: Variant, facts: Facts) -> None:
        """It takes the place of those that this run had. Another process may have added some meanwhile."""
        assert self._winners
        earlier = (*self._winners.variants, *self._winners.stored())
        others = (each for each in earlier if each.usual != winner.usual or not _holds(each, winner.layout, facts))
        self._winners.replace([winner, *others])

    def _winner(self, layout: KnownShapes, facts: Facts, is_careful: bool, is_partial: bool = False) -> Variant | None:
        """The one for the nearest sizes, or of equals the latest."""
        winners = self._winners.variants if self._winners else ()
        valid = (each for each in winners if _holds(each, layout, facts, is_partial))
        valid = (each for each in valid if self._may_take(each, facts, is_careful))
        nearest = min(valid, key=lambda winner: self._distance(winner, facts), default=None)
        return nearest if nearest and self._distance(nearest, facts) <= NEAR else None

    def _fitted(self, layout: KnownShapes, facts: Facts, is_careful: bool) -> Variant:
        """One that is made for this run."""
        constants, stated = self._constants(facts), dict(layout)
        shapes = ((term, value) for term, value in constants.items() if getattr(term, "name", "") not in stated)
        usual = [(term.name, bucket(value)) for term, value in facts.sizes.items() if term not in constants]
        usual += [(name, sign) for name, sign in facts.signs if sign]
        general = self.general(layout)
        is_careful |= any(_holds(v, layout, facts) and not self._may_take(v, facts, False) for v, _ in self._too_short)
        has_long_rows = self.survey.may_be_repeated and not (is_careful or self._is_plain)
        return general._replace(constants=tuple(shapes), usual=(*general.usual, *usual), has_long_rows=has_long_rows)

    def _is_tiny(self, facts: Facts) -> bool:
        return facts.work < (LEAST_WORK if self._candidate is None else 1)

    def _observe(self, facts: Facts) -> None:
        for term, value in facts.values.items():
            if self._first.setdefault(term, value) != value:
                self._changed |= self.survey.mins if term in self.survey.mins else {term}

    def _constants(self, facts: Facts) -> dict[Expr, Number]:
        steady = {term: value for term, value in facts.exact.items() if term not in self._changed}
        if len(self._made) < _MOST_WITH_PARAMS:
            return steady
        return {term: value for term, value in steady.items() if term not in self.survey.scalars}

    def _existing(self, layout: KnownShapes, facts: Facts, is_careful: bool) -> Variant | None:
        """The best of those that need no new choice, if it is good enough."""
        general = self.general(layout)
        large_enough = (variant for variant, work in self._made.items() if facts.work <= work * _MOST_GROWTH)
        valid = [v for v in large_enough if _holds(v, layout, facts) and self._may_take(v, facts, is_careful)]

        def rank(variant: Variant) -> tuple[float, int]:
            return max(self._distance(variant, facts), NEAR), -len(variant.constants)

        nearest = min(valid, key=rank, default=None)
        if self._is_tiny(facts) and layout in self._general:
            return general
        if self._is_tiny(facts) or len(self._made) >= MOST_VARIANTS:
            return nearest or general
        # Each new variant makes the next one harder to earn.
        if nearest and self._distance(nearest, facts) <= NEAR ** len(self._made):
            return nearest
        is_small = self._is_promised and facts.work < _LEAST_WORK_ONCE_PROMISED
        return general if is_small and layout in self._general else None

    def _distance(self, variant: Variant, facts: Facts) -> float:
        """The largest factor between the size of a loop in this run and what the variant was made for."""
        usual = dict(variant.usual)
        sizes = (each for each in facts.sizes.items() if each[0] in self.survey.loop_sizes and each[0].name in usual)
        pairs = (sorted([abs(value), abs(usual[term.name])]) for term, value in sizes)
        return max((high / (low or 1) for low, high in pairs), default=1)


def _holds(variant: Variant, layout: KnownShapes, facts: Facts, is_partial: bool = False) -> bool:
    """The guard of a variant."""
    tests = (facts.values.get(term, value if is_partial else None) == value for term, value in variant.constants)
    return variant.layout == layout and all(tests)
