"""Whether a schedule keeps the meaning of an update, and if not, why. Importing this module loads egglog."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from ...engine import Engine
from ...ir.definitions import Definition
from ...ir.schedule import Loop, StageSchedule
from ...schedule.associativity import Reduction, recognise
from ...schedule.races import Race, Races
from ..language.entities import shown
from ..options import options_of

_OVERRIDE = "If it is safe all the same, call allow_race_conditions() first"


class Analysis:
    """Of one update, under the rules that are switched on. Each question is asked once, whatever the schedule."""

    def __init__(self, func: str, definition: Definition) -> None:
        self._func, self.schedule = func, definition.schedule
        self._key = func, replace(definition, schedule=StageSchedule(())), options_of(None, {}).without

    @property
    def races(self) -> Races:
        return _races(*self._key)

    @property
    def reduction(self) -> Reduction | None:
        return _reduction(*self._key)

    def objection_to_concurrency(self, loop: Loop) -> str | None:
        if self.schedule.atomic and self.reduction and self.reduction.is_commutative_but_for_ties:
            return None
        race = self.races.in_loop(self.schedule, loop.var)
        if race is None:
            return None
        if self.schedule.atomic:
            advice = (
                "atomic() does not help, as the update was not found to be associative and commutative. "
                "If the order of its steps does not matter, use atomic(override_associativity_test=True)"
            )
        elif self.reduction and self.reduction.is_commutative_but_for_ties:
            advice = "Use rfactor(), or call atomic() first"
        else:
            advice = "Use rfactor()" if self.reduction else _OVERRIDE
        return f"the loop over {shown(loop.var)} cannot be {loop.kind}, because of a {self.described(race)}. {advice}"

    def objection_to_order(self, loops: Sequence[Loop]) -> str | None:
        if self.reduction and self.reduction.is_commutative:
            return None
        race = self.races.on_reordering(self.schedule, loops)
        names = ", ".join(shown(loop.var) for loop in loops if loop.is_reduction)
        problem = f"reordering the RVars to {names} could change the result"
        return f"{problem}, because of a {self.described(race)}. {_OVERRIDE}" if race else None

    def described(self, race: Race) -> str:
        found = race.collision
        if found is None:
            return "possible race condition: it was not proved that no iteration stores where another stores or loads"
        place = f"{shown(self._func)}[{', '.join(map(str, found.place)) or '()'}]"
        first, second = _assignments(found.first), _assignments(found.second)
        text = f"race condition: the iteration ({second}) stores to {place}, which ({first}) "
        text += "also stores to" if found.is_store else "loads"
        given = [_assignments(found.unknowns)] if found.unknowns else []
        given += [f"{shown(name)} gives {found.fill}" for name in found.loaded]
        return f"{text}, if {' and '.join(given)}" if given else text


def _assignments(values: Mapping[str, int]) -> str:
    return ", ".join(f"{shown(name)} = {value}" for name, value in values.items())


@lru_cache(maxsize=64)
def _races(func: str, definition: Definition, without: tuple[str, ...]) -> Races:
    return Races(func, definition, Engine(without=without))


@lru_cache(maxsize=64)
def _reduction(func: str, definition: Definition, without: tuple[str, ...]) -> Reduction | None:
    return recognise(func, definition, Engine(without=without))
