"""Asks the e-graph whether the other rules already derive a rule."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ..engine import Engine
from ..interpreter import evaluate_each
from ..ir import build
from ..ir.nodes import TRUE, Variable
from ..rules.language import Instance, Rule, is_constant_wildcard
from ..rules.library import builtin_rules
from .scalars.claims import Claim, select_points, unfolded
from .scalars.search import random_points
from .vectors.concrete import at_lanes
from .vectors.lanes import equal_lanes

_EXAMPLES = 6  # choices of the constant wildcards, for each type
_MOST_LANES = 16


def is_derived(rule: Rule, companions: Sequence[Rule]) -> bool:
    """Whether the built-in rules and the `companions` equate its sides without it, at every type that it claims."""
    if rule.has_binder:  # the simplifier knows no laws
        return False
    by_place = {_place(each): each for each in (*companions, *builtin_rules())}
    others = [each for place, each in by_place.items() if place != _place(rule)]
    is_found = False
    # The analyses know less of the wrapping types, so a "no" comes soonest there.
    for type_ in sorted(rule.types, key=lambda each: each is not None and each.is_index):
        for instance in (each for each in rule.instances_at(type_) if not each.is_reversed):
            engine = Engine(others, fast_math=instance.is_real)
            for example in _examples(instance):
                assumed = TRUE if example.guard.type.is_vector else example.guard
                if not engine.equal_all([(example.lhs, example.rhs)], assumed)[0]:
                    return False
                is_found = True
    return is_found


def _place(rule: Rule) -> tuple[str, int, str]:
    return os.path.abspath(rule.file), rule.line, rule.text


def _examples(instance: Instance) -> Iterator[Claim]:
    """Rules match constants, not symbols that stand for them. So try values, the least special first."""
    claim = equal_lanes(instance).claim if instance.shape else Claim.of(instance)
    constants = [each for each in claim.wildcards if is_constant_wildcard(each)]
    points = random_points(claim, 8192)
    applies = claim.run(points).applies
    for count in set(instance.shape.lanes.values()) if instance.shape else ():
        applies = applies & (evaluate_each(unfolded(count), points)[0] <= _MOST_LANES)
    if not applies.any():
        return
    if not constants:
        yield _with(instance, {})
        return
    points = select_points(points, applies)
    with np.errstate(all="ignore"):
        sizes = np.abs([points[each.name].astype(np.float64) for each in constants])
        repeats = (np.diff(np.sort(sizes, 0), axis=0) == 0).sum(0)
        order = np.argsort(repeats + (sizes < 2).sum(0) + 4 * (~(sizes < 1024)).sum(0), kind="stable")
    choices = dict.fromkeys(tuple(points[each.name][index].item() for each in constants) for index in order)
    for choice in list(choices)[:_EXAMPLES]:
        yield _with(instance, dict(zip(constants, choice, strict=True)))


def _with(instance: Instance, values: Mapping[Variable, int | float]) -> Claim:
    if instance.shape:
        instance = at_lanes(instance, {constant.name: value for constant, value in values.items()})
    return Claim.of(instance).specialised({each: build.const(each.type, value) for each, value in values.items()})
