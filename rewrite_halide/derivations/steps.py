"""A derivation: terms from an input to a result, each with what gave it and how it was checked."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any

from ..engine.saturation import Equality
from ..ir.nodes import TRUE, Expr
from ..ir.printer import to_infix
from ..rules.language import Rule
from .applications import Application, replays
from .engines import as_term
from .judging import UNKNOWN, VERIFIED, Judgement, Status, judge, sampled, worst_of
from .nearest import shown


@dataclass(frozen=True)
class Step:
    term: Expr  # the whole of it, after this step
    before: Expr  # the part that changed
    after: Expr
    by: str = ""
    application: Application | None = None  # None for a step of the analyses
    judgement: Judgement = UNKNOWN
    is_replayed: bool = False  # and not put to z3 whole

    @property
    def check(self) -> str:
        if self.judgement.status is Status.VERIFIED:
            return "verified by replaying the rule" if self.is_replayed else "verified by z3"
        if self.judgement.status is Status.FALSE:
            return f"FALSE: {to_infix(self.before)} is not {to_infix(self.after)}: {self.judgement.counterexample}"
        return "unknown: z3 gave up, and no counterexample was found"


@dataclass(frozen=True)
class Verification:
    """How many steps were verified, left unknown, and found false."""

    verified: int = 0
    unknown: int = 0
    false: int = 0
    doubts: tuple[str, ...] = ()  # the steps that were not verified

    @classmethod
    def of(cls, statuses: Iterable[Status], doubts: Iterable[str] = ()) -> Verification:
        counts = Counter(statuses)
        return cls(counts[Status.VERIFIED], counts[Status.UNKNOWN], counts[Status.FALSE], tuple(doubts))

    def __add__(self, other: Verification) -> Verification:
        counts = self.verified + other.verified, self.unknown + other.unknown, self.false + other.false
        return Verification(*counts, self.doubts + other.doubts)

    @property
    def headline(self) -> str:
        total = self.verified + self.unknown + self.false
        return f"{total} step{'s' * (total != 1)}: {self.verified} verified, {self.unknown} unknown, {self.false} false"

    def to_json(self) -> dict[str, int]:
        return {"verified": self.verified, "unknown": self.unknown, "false": self.false}

    def __str__(self) -> str:
        return "\n  ".join([self.headline, *self.doubts])


@dataclass(frozen=True)
class Derivation:
    start: Expr
    steps: tuple[Step, ...]
    assumption: Expr = TRUE
    fast_math: bool = False
    given: tuple[Expr, ...] = ()  # other terms that don't overflow

    @property
    def verification(self) -> Verification:
        doubts = (
            f"{step.judgement.status}: {shown(step.before)} => {shown(step.after)}, "
            f"by {step.application.rule.name if step.application else step.by}"
            for step in self.steps
            if step.judgement.status is not Status.VERIFIED
        )
        return Verification.of((step.judgement.status for step in self.steps), doubts)

    def equality(self, before: Expr, after: Expr) -> Equality:
        return Equality(before, after, self.assumption, (self.start, *self.given), self.fast_math)

    def listed(self) -> list[dict[str, str]]:
        steps = [(self.start, "given"), *((step.term, step.by) for step in self.steps)]
        return [{"term": to_infix(term), "by": by} for term, by in steps]

    def to_json(self) -> dict[str, Any]:
        return {
            "assumption": None if self.assumption is TRUE else to_infix(self.assumption),
            "steps": self.listed(),
            "checks": [None, *(step.check for step in self.steps)],
            **self.verification.to_json(),
        }

    def __str__(self) -> str:
        lines = [f"  {to_infix(self.start)}"]
        for step in self.steps:
            lines += [f"= {to_infix(step.term)}", f"    by {step.by}"]
            lines += [f"    {step.check}"] * (step.judgement.status is not Status.VERIFIED)
        return "\n".join([*lines, self.verification.headline])


def checked(derivations: Sequence[Derivation], unchecked: Collection[Rule]) -> list[Derivation]:
    """A step of a proved rule is replayed, and z3 takes its guard. z3 takes any other step whole."""
    owed = {
        (index, step): _owed(derivation, step, unchecked)
        for index, derivation in enumerate(derivations)
        for step in derivation.steps
    }
    asked = list(dict.fromkeys(each for some in owed.values() for each in some or ()))
    found = dict(zip(asked, judge(asked), strict=True))
    replayed = {
        key
        for key, some in owed.items()
        if some is not None and worst_of(found[each].status for each in some) is Status.VERIFIED
    }
    whole = {key: derivations[key[0]].equality(key[1].before, key[1].after) for key in owed if key not in replayed}
    judgements = dict(zip(whole, judge(list(whole.values())), strict=True))

    def judged(index: int, step: Step) -> Step:
        judgement = judgements.get((index, step), VERIFIED)
        return replace(step, judgement=judgement, is_replayed=(index, step) in replayed)

    return [
        replace(each, steps=tuple(judged(index, step) for step in each.steps)) for index, each in enumerate(derivations)
    ]


def _owed(derivation: Derivation, step: Step, unchecked: Collection[Rule]) -> list[Equality] | None:
    """What is left to show of a step once its rule is replayed. None if a replay does not vouch for it."""
    used = step.application
    if (
        not used
        or used.rule in unchecked
        or not any(replays(used, *sides) for sides in permutations((step.before, step.after)))
    ):
        return None
    if sampled(derivation.equality(step.before, step.after)).status is Status.FALSE:
        return None
    conditions = filter(None, used.conditions.values())
    return [derivation.equality(as_term(True, each), each) for each in conditions]
