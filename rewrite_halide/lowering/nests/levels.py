"""The wrong levels that show only in the loop tree."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

from ...ir.definitions import Function, Pipeline
from ...ir.errors import HalideError
from ...ir.nodes import ForKind
from ...ir.schedule import LoopLevel
from ...schedule.legality import refuse_level, stage_name
from ...schedule.places import legal_places
from .sites import Site, Stage

_IN_ORDER = (ForKind.SERIAL, ForKind.UNROLLED)


def levels_between(site: Site, level: LoopLevel | None) -> list[Site]:
    """From a site out to, but not including, a level."""
    return list(takewhile(lambda outer: not outer.matches(level), site.outwards())) if level else []


def refuse_misplaced(pipeline: Pipeline, functions: Sequence[Function], user: Stage) -> None:
    """Only a reduction with no compute level is left to be computed right at its use."""
    for function in functions:
        if function.schedule.compute_at:
            problem = f"{stage_name(user.production.function.name, user.index)} uses it outside that loop"
            refuse_level(pipeline, function, "compute_at", problem)


def check_storage_levels(pipeline: Pipeline, functions: Sequence[Function], site: Site) -> None:
    """For the Funcs that are computed at a site."""
    for function in functions:
        schedule = function.schedule
        stored, hoisted = (levels_between(site, level) for level in (schedule.store_at, schedule.hoist_at))
        if schedule.hoist_at and len(hoisted) < len(stored):
            refuse_level(pipeline, function, "hoist_storage", "that is inside where it is stored")
        for call, verb, between in (("store_at", "stored", stored), ("hoist_storage", "hoisted", hoisted)):
            if between and between[-1].parent is None:
                refuse_level(pipeline, function, call, "that is not around where it is computed")
            for level in between:
                if level.loop and not level.loop.tie and (loop := level.loop.scheduled).kind not in _IN_ORDER:
                    owner = level.stage.production.function.name if level.stage else min(level.sharers)[0]
                    raise HalideError(
                        f"{function.name} is {verb} outside the {loop.kind} loop over {loop.var} of {owner}, but "
                        f"computed inside it: its iterations would race. {legal_places(pipeline, function, call)}"
                    )
