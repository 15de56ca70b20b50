"""Rounds of random cases. Each depends only on the seed, its number and the added rules, so a run can resume."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count

from ..ir.errors import HalideError
from ..rules.language import Rule
from .cases import Case, PathLike, Setup, laws_of
from .chance import Chance
from .diagnosis import Failure, diagnose
from .generators.accesses import random_accesses
from .generators.expressions import random_expressions
from .generators.formulas import random_formula
from .generators.pipelines import random_pipeline
from .generators.recurrences import random_recurrence
from .trials import OutOfTime, Trials

_ACCESSES, _RECURRENCES = 0.1, 0.05  # the shares of the pipelines that are there for their loads, and for a promise


def _random_pipeline(chance: Chance, added: Sequence[Rule]) -> Case:
    case = random_pipeline(chance, added)
    if not added and chance.happens(_ACCESSES):
        return random_accesses(chance)
    return random_recurrence(chance) if not added and chance.happens(_RECURRENCES) else case


# A round has one case of each. The quicker comes first.
SUBJECTS: dict[str, Callable[[Chance, Sequence[Rule]], Case]] = {
    "expressions": random_expressions,
    "pipelines": _random_pipeline,
    "formulas": random_formula,
}


@dataclass
class Trial:
    round: int
    subject: str
    passed: Counter[str] = field(default_factory=Counter)  # by step, the pipelines or expressions that came through
    skipped: str = ""  # why it stopped short, as when the pipeline overflows int32
    failure: Failure | None = None
    laws: tuple[str, ...] = ()  # by which the algebra rewrote a formula


def fuzz(
    *,
    seed: int = 0,
    seconds: float = 60,
    start: int = 0,
    rounds: int | None = None,
    subjects: Sequence[str] = tuple(SUBJECTS),
    rules: PathLike | Iterable[PathLike] = (),
    without: str | Iterable[str] = (),
    shrink_seconds: float = 60,
    step_seconds: float = 120,
) -> Iterator[Trial]:
    """Each case as it ends, until the time or the rounds are spent. The added rules are not checked beforehand."""
    if unknown := set(subjects) - SUBJECTS.keys():
        raise HalideError(f"cannot fuzz {min(unknown)!r}: choose from {', '.join(SUBJECTS)}")
    deadline, setup = time.monotonic() + seconds, Setup.of(rules, without)
    added = setup.added_rules()
    setup.check()
    with closing(Trials(step_seconds)) as trials:
        for number in count(start) if rounds is None else range(start, start + rounds):
            for subject in subjects:
                case = SUBJECTS[subject](Chance(f"{subject} {seed} {number}"), added)
                trials.deadline = deadline
                try:
                    outcome = trials.run(case, setup)
                except OutOfTime:
                    return
                failure = outcome.fault and diagnose(case, outcome.fault, setup, trials, shrink_seconds)
                passed = Counter({step.name: step.size for step in outcome.passed})
                yield Trial(number, subject, passed, outcome.unfit, failure, laws_of(outcome.passed))
