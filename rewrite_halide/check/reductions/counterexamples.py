"""Finds a point that refutes a law, and puts it in words."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice

import numpy as np

from ..cases import Refutation, as_text
from ..reports import Value
from ..scalars.claims import Points
from .laws import Law
from .search import Draw, plainest_first, shrunk
from .trials import Outcome, Tables, Trials

_LONGEST_TABLE, _MOST_SHOWN = 24, 40  # values of one function that are listed in full; and values in a sentence
_ROUNDING, _TRIED_EXACTLY, _SHORT = 1e-3, 3, 3


def refutation(draws: Iterable[Draw], is_reversed: bool) -> Refutation | None:
    for trials, points in draws:
        # Exact arithmetic is slow, so a difference that rounding may explain counts only at short extents.
        is_short = all(np.abs(points[each.name]).max(initial=0) <= _SHORT for each in trials.law.sizes)
        for tolerance in (_ROUNDING, 0)[: 1 + is_short] if trials.law.is_real else (0,):
            test = partial(trials.refutes, tolerance=tolerance)
            for point in islice(plainest_first(trials.law, points, test(points)), _TRIED_EXACTLY):
                if _stands(trials, point):
                    small = shrunk(trials, point, test)
                    return _in_words(trials, small if _stands(trials, small) else point, is_reversed)
    return None


def _stands(trials: Trials, point: Points) -> bool:
    if not trials.law.is_real:
        return bool(trials.refutes(point)[0])
    from .exact import exact_verdict  # sympy is slow to import

    tables: Tables = {}
    outcome = trials.run(point, tables)
    return exact_verdict(trials.law, point, tables, any(outcome.strays(each)[0] for each in trials.law.buffers))


def described(trials: Trials, point: Points) -> tuple[dict[str, Value], str, Outcome]:
    """The values by name, the start of a sentence about them, and what the sides give."""
    law, tables = trials.law, Tables()
    outcome = trials.run(point, tables)
    values: dict[str, np.generic] = {each.name: point[each.name][0] for each in law.wildcards}
    for name in (each for each in law.functions if each in tables):
        values |= _entries(law, name, tables[name])
    shown = [f"{name} = {as_text(value)}" for name, value in islice(values.items(), _MOST_SHOWN)]
    more = [f"and {len(values) - len(shown)} more values"] * (len(values) > len(shown))
    place = f"at {', '.join(shown + more)}, " if shown else ""
    return {name: value.item() for name, value in values.items()}, place, outcome


def _entries(law: Law, name: str, table: Mapping[tuple[int, ...], int | float]) -> dict[str, np.generic]:
    """In a long table, `f(_)` is the value at all the arguments that are not listed."""
    form, typed = "{}[{}]" if name in law.buffers else "{}({})", np.dtype(law.functions[name].dtype).type
    entries = {form.format(name, ", ".join(map(str, args))): typed(table[args]) for args in sorted(table)}
    if len(entries) <= _LONGEST_TABLE:
        return entries
    ((usual, _),) = Counter(map(str, entries.values())).most_common(1)
    default = next(value for value in entries.values() if str(value) == usual)
    return {form.format(name, "_"): default} | {key: value for key, value in entries.items() if str(value) != usual}


def _in_words(trials: Trials, point: Points, is_reversed: bool) -> Refutation:
    values, place, outcome = described(trials, point)
    kept, made = ("right", "left") if is_reversed else ("left", "right")
    results = {kept: as_text(outcome.left.value[0]), made: as_text(outcome.right.value[0])}
    fault = f"the left side is {results['left']}, but the right side is {results['right']}"
    for name in (each for each in trials.law.buffers if outcome.strays(each)[0]):
        (low, high), (first, last) = (
            [int(end[0]) for end in side.spans[name]] for side in (outcome.left, outcome.right)
        )
        read = f"nothing of {name}" if low > high else f"only {name}[{low}]" + f" to {name}[{high}]" * (low < high)
        fault = f"the {made} side reads {name}[{first if first < low else last}], but the {kept} side reads {read}"
    return Refutation(values, place + fault + " (from right to left)" * is_reversed)
