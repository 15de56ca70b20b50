"""From a case that fails to the smallest one that fails alike, and to the rules without which it does not."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice

from ..check import Verdict, check_rules
from ..engine.saturation import named_analysis_rules
from ..rules.language import Rule
from ..rules.library import builtin_rules
from .cases import Case, Setup
from .comparisons.expressions import ExpressionsCase
from .trials import Fault, OutOfTime, Trials

# By then the interpreter has agreed with all that the rules did.
_STEPS_WITHOUT_RULES = ("starting", "the definitions", "the interpreter", "the device", "Halide")
# A fault that any change to the e-graph hides would seem to need every rule, and each takes some ten runs to find.
_MOST_NEEDED = 4


@dataclass(frozen=True)
class Failure:
    """`step` is the first that went wrong, and `rules` a least set that it needs, any disproved one first."""

    step: str
    detail: str
    rules: tuple[str, ...]
    script: str
    notes: tuple[str, ...] = ()  # on the rules

    def __str__(self) -> str:
        title = "first wrong pass" if self.step.startswith("pass ") else "first wrong step"
        return "\n".join([f"{title}: {self.step.removeprefix('pass ')}", f"    {self.detail}", *self.notes])


def diagnose(case: Case, fault: Fault, setup: Setup, trials: Trials, seconds: float) -> Failure:
    """Shrinking stops after `seconds`. Bisection takes few runs, and is not cut short."""
    trials.deadline = time.monotonic() + seconds
    inquiry = _Inquiry(case, fault, setup, trials)
    with suppress(OutOfTime):
        inquiry.shrink()
        inquiry.move_into_pipeline()
    trials.deadline = float("inf")
    rules, notes = inquiry.blame()
    failure = Failure(inquiry.fault.step, inquiry.fault.detail, tuple(rules), "", tuple(notes))
    heading = "".join(f"# {line}\n" for line in str(failure).splitlines())
    return replace(failure, script=heading + inquiry.case.script(setup))


def least_needed(names: Sequence[str], fails_with: Callable[[Sequence[str]], bool]) -> list[str]:
    """It fails with all the names. The shortest prefix that fails ends in a needed one: keep that, and repeat."""
    needed: list[str] = []
    while names and len(needed) < _MOST_NEEDED and not fails_with(needed):
        passing, failing = 0, len(names)
        while failing - passing > 1:
            middle = (passing + failing) // 2
            passing, failing = (passing, middle) if fails_with([*names[:middle], *needed]) else (middle, failing)
        needed.append(names[passing])
        names = names[:passing]
    return needed


class _Inquiry:
    def __init__(self, case: Case, fault: Fault, setup: Setup, trials: Trials) -> None:
        self.case, self.fault, self.setup, self.trials = case, fault, setup, trials

    def _adopts(self, case: Case) -> bool:
        fault = self.trials.run(case, self.setup, self.fault.step).fault
        if fault is None or not fault.is_like(self.fault):
            return False
        self.case, self.fault = case, fault
        return True

    def shrink(self) -> None:
        """After a cut that works, go on from the same position: the cuts before it have just failed."""
        if self.fault.culprit:
            self._adopts(self.fault.culprit)
        seen, start = {self.case.script(self.setup)}, 0
        while True:
            for position, smaller in islice(enumerate(self.case.smaller()), start, None):
                if (script := smaller.script(self.setup)) not in seen:
                    seen.add(script)
                    if self._adopts(smaller):
                        start = position
                        break
            else:
                if not start:
                    return
                start = 0

    def move_into_pipeline(self) -> None:
        """A program that is compiled wrongly says more than an expression that is."""
        if isinstance(self.case, ExpressionsCase) and (pipeline := self.case.as_pipeline()):
            fault = self.trials.run(pipeline, self.setup).fault
            if fault and fault.kind == self.fault.kind:
                self.case, self.fault = pipeline, fault

    def blame(self) -> tuple[list[str], list[str]]:
        """The added rules are suspected first, then the built-in ones, and then those of the analyses."""
        if self.fault.step in _STEPS_WITHOUT_RULES:
            return [], []
        added = self.setup.added_rules()
        rules = {rule.name: rule for rule in (*builtin_rules(), *added)}
        groups = [
            [rule.name for rule in added],
            [rule.name for rule in builtin_rules()],
            list(named_analysis_rules()),
        ]
        off = list(self.setup.without)
        for names in groups:
            if needed := self._needed(names, off):
                return _described(needed, rules)
            if self.fault.kind in ("hang", "out of memory"):  # each further run could take minutes
                return [], []
            off += names
        return [], ["no rule is to blame: it fails with all of them switched off"]

    def _needed(self, names: Sequence[str], off: Sequence[str]) -> list[str]:
        def fails_with(kept: Sequence[str]) -> bool:
            setup = self.setup._replace(without=(*off, *(name for name in names if name not in kept)))
            return self.fault.is_like(self.trials.run(self.case, setup, self.fault.step).fault)

        return least_needed(names, fails_with)


def _described(names: Sequence[str], rules: dict[str, Rule]) -> tuple[list[str], list[str]]:
    """A sound rule can be needed only to prepare the ground for the fault, so the checker is asked about each."""
    guilty, others = {}, {}
    for name in names:
        if name not in rules:
            others[name] = f"needs the rule {name}, of the analysis {named_analysis_rules()[name].analysis}"
            continue
        rule = rules[name]
        (report,) = check_rules([rule], warnings=False)
        where = f"{name} ({rule.file}:{rule.line})"
        if report.verdict is Verdict.DISPROVED:
            guilty[name] = f"guilty rule: {where}\n    {rule.text}\n    counterexample: {report.counterexample}"
        else:
            others[name] = f"needs the rule {where}, which is {report.verdict}\n    {rule.text}"
    return [*guilty, *others], [*guilty.values(), *others.values()]
