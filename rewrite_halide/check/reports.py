"""What the checker says of a rule."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ..rules.language import OperatorLine, Rule, Unread

Value = bool | int | float | str  # a string is the type that a type variable stands for


class Verdict(StrEnum):
    PROVED = "proved"
    TESTED = "tested"  # the solver gave up, and no counterexample was found
    UNCHECKED = "unchecked"  # it rests on a user's analysis, or the checker failed on it
    DISPROVED = "disproved"


@dataclass(frozen=True)
class Counterexample:
    values: Mapping[str, Value]  # by wildcard, bound, lane, element or type variable
    type: str | None  # of the wildcards that the rule leaves open, as in `for`
    description: str  # the values, and what each side gives

    def __str__(self) -> str:
        return self.description


@dataclass(frozen=True)
class RuleReport:
    rule: Rule
    by_type: Mapping[str | None, Verdict]  # the one key is None if the rule leaves no type open
    counterexample: Counterexample | None = None
    warnings: tuple[str, ...] = ()
    advice: tuple[str, ...] = ()  # for a tested rule: what stands in the way of a proof, and what gives one

    @property
    def name(self) -> str:
        return self.rule.name

    @property
    def verdict(self) -> Verdict:
        return max(self.by_type.values(), key=list(Verdict).index)

    def to_json(self) -> dict[str, Any]:
        """JSON has no NaN or infinity, so those are the strings "nan", "inf" and "-inf"."""
        found = self.counterexample
        values = found and {name: _as_json(each) for name, each in found.values.items()}
        return {
            "name": self.name,
            "verdict": self.verdict.value,
            "counterexample": values,
            "counterexample_type": found and found.type,
            "types": {type_: verdict.value for type_, verdict in self.by_type.items() if type_},
            "warnings": list(self.warnings),
            "advice": list(self.advice),
            "file": self.rule.file,
            "line": self.rule.line,
        }

    def __str__(self) -> str:
        groups = {
            verdict: ", ".join(type_ for type_, each in self.by_type.items() if type_ and each is verdict)
            for verdict in reversed(Verdict)
        }
        scope = "; ".join(f"{verdict} for {types}" for verdict, types in groups.items() if types) or self.verdict
        lines = [f"{self.rule.file}:{self.rule.line}: {self.name}: {scope}"]
        text = self.name * isinstance(self.rule, OperatorLine) + self.rule.text
        if self.counterexample:
            lines += [text, f"counterexample: {self.counterexample}"]
        if self.advice:
            lines += [text, *(f"advice: {each}" for each in self.advice)]
        return "\n    ".join([*lines, *(f"warning: {warning}" for warning in self.warnings)])


def unread_as_json(unread: Unread) -> dict[str, Any]:
    """It has the keys of a report, so that one loop reads both."""
    return {
        "name": unread.name,
        "verdict": "skipped" if unread.is_skipped else "error",
        "error": unread.cause,
        "counterexample": None,
        "counterexample_type": None,
        "types": {},
        "warnings": [],
        "advice": [],
        "file": unread.file,
        "line": unread.line,
    }


def _as_json(value: Value) -> Value:
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
