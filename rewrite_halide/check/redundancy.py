"""Asks the e-graph whether the other rules already derive a rule."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

import numpy as np

from ..engine import Engine
from ..ir import build
from ..ir.nodes import Expr
from ..rules.language.model import Rule, is_constant_wildcard
from ..rules.library import builtin_rules
from .scalars.claims import Claim, select_points
from .scalars.search import random_points

_EXAMPLES = 6  # choices of the constant wildcards, for each type


def is_derived(rule: Rule, companions: Sequence[Rule]) -> bool:
    """Whether the built-in rules and the `companions` equate its sides without it, at every type that it claims."""
    by_place = {_place(each): each for each in (*companions, *builtin_rules())}
    others = [each for place, each in by_place.items() if place != _place(rule)]
    is_found = False
    # The analyses know less of the wrapping types, so a "no" comes soonest there.
    for type_ in sorted(rule.types, key=lambda each: each is not None and each.is_index):
        for instance in (each for each in rule.instances_at(type_) if not each.is_reversed):
            engine = Engine(others, fast_math=instance.is_real)
            for example in _examples(Claim.of(instance)):
                if not engine.equal_all([(example.lhs, example.rhs)], example.guard)[0]:
                    return False
                is_found = True
    return is_found


def _place(rule: Rule) -> tuple[str, int, str]:
    return os.path.abspath(rule.file), rule.line, rule.text


def _examples(claim: Claim) -> Iterator[Claim]:
    """Rules match constants, not symbols that stand for them. So try values, the least special first."""
    constants = [each for each in claim.wildcards if is_constant_wildcard(each)]
    points = random_points(claim, 8192)
    applies = claim.run(points).applies
    if not applies.any():
        return
    if not constants:
        yield claim
        return
    points = select_points(points, applies)
    with np.errstate(all="ignore"):
        sizes = np.abs([points[each.name].astype(np.float64) for each in constants])
        repeats = (np.diff(np.sort(sizes, 0), axis=0) == 0).sum(0)
        order = np.argsort(repeats + (sizes < 2).sum(0) + 4 * (~(sizes < 1024)).sum(0), kind="stable")
    choices = dict.fromkeys(tuple(points[each.name][index].item() for each in constants) for index in order)
    for choice in list(choices)[:_EXAMPLES]:
        values: dict[Expr, Expr] = {c: build.const(c.type, value) for c, value in zip(constants, choice, strict=True)}
        yield claim.specialised(values)
