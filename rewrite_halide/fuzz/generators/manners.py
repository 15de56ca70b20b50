"""The ways to an automatic schedule, and the calls that state facts for one."""

from __future__ import annotations

import re

from ..chance import Chance
from ..drafts import VARS, Draft

_USUAL_SIZES = (3, 20, 100, 1000, 1000, 4096)


def random_way(chance: Chance, draft: Draft) -> tuple[str, int | None]:
    """The value of `schedule=`, and a candidate, which is compiled for the run's own constants."""
    if draft.schedule:
        way = chance.choices(("written", "complete", "automatic", "plain"), (80, 12, 5, 3))[0]
    else:
        way = chance.choices(("written", "complete", "automatic", "plain"), (15, 25, 45, 15))[0]
    if way == "written":
        return way, None
    if way == "complete":
        (_unschedule_some if draft.schedule else _add_facts)(chance, draft)
    output = draft.funcs[-1]
    if chance.happens(0.7):  # the schedule is then for a picture, and runs on a few points
        sizes = [(0, chance.choice(_USUAL_SIZES if d < 2 else (3, 4, 32))) for d in range(output.rank)]
        draft.schedule.append(f"{output.name}.set_estimates({sizes})")
    return way, chance.one_of(None, 0, 0, 0, 1, 2, 5) if way == "automatic" else None


def _unschedule_some(chance: Chance, draft: Draft) -> None:
    """A Func whose loops another's calls name keeps its own."""
    for func in draft.funcs:
        naming = [call for call in draft.schedule if re.search(rf"\b{func.name}\b", call)]
        if chance.happens(0.6) and all(call.startswith(f"{func.name}.") for call in naming):
            draft.schedule = [call for call in draft.schedule if call not in naming]


def _add_facts(chance: Chance, draft: Draft) -> None:
    *producers, output = draft.funcs
    if not (output.stages[1:] or draft.further_outputs) and chance.happens(0.4):
        d = chance.randrange(output.rank)
        draft.schedule.append(f"{output.name}.bound({VARS[d]}, {draft.region[d][0]}, {draft.region[d][1]})")
    for func in producers:
        if func.name not in draft.further_outputs and chance.happens(0.3):
            var = chance.choice(VARS[: func.rank])
            facts = f"bound({var}, -12, 60)", f"align_bounds({var}, 4, 1)", f"align_extent({var}, 3)"
            draft.schedule.append(f"{func.name}.{chance.choice(facts)}")
