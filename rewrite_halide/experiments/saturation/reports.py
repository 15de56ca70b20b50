"""What a run of saturation did."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from ...engine.saturation import Effort
from .. import tables


class Stop(StrEnum):
    SATURATED = "saturated"
    GOAL = "goal reached"
    ITERATIONS = "iteration limit"
    NODES = "node limit"
    TIME = "time limit"
    MEMORY = "memory limit"
    STALLED = "no progress"  # a pulse gave back a term that an earlier one began with


@dataclass(frozen=True)
class Iteration:
    number: int  # of the iterations of rewriting so far, in all pulses
    step: str  # "input", "analyses", "rewrite" or "cases"
    phase: int  # from 1
    nodes: int
    classes: int
    seconds: float
    rules: dict[str, Effort]  # an analysis is listed as one rule, with its name in parentheses
    banned: tuple[str, ...] = ()


@dataclass(frozen=True)
class Report:
    stop: Stop
    iterations: tuple[Iteration, ...]
    seconds: float  # with any step that was cut short
    note: str  # on a last step that is not among the iterations
    added: tuple[str, ...] = ()  # the names of the user's rules that were on
    built_in: tuple[str, ...] = ()  # and of ours

    @property
    def nodes(self) -> int:
        return self.iterations[-1].nodes

    @property
    def classes(self) -> int:
        return self.iterations[-1].classes

    @property
    def rules(self) -> dict[str, Effort]:
        """Matches and seconds over the whole run, the slowest first. A rule that never matched has 0."""
        totals = dict.fromkeys((*self.added, *self.built_in), Effort(0, 0))
        for iteration in self.iterations:
            for name, (matches, seconds) in iteration.rules.items():
                so_far = totals.get(name, Effort(0, 0))
                totals[name] = Effort(so_far.matches + matches, so_far.seconds + seconds)
        return dict(sorted(totals.items(), key=lambda item: (-item[1].seconds, -item[1].matches)))

    def to_json(self) -> dict[str, Any]:
        return {
            "stop": self.stop.value,
            "note": self.note,
            "nodes": self.nodes,
            "classes": self.classes,
            "seconds": round(self.seconds, 6),
            "iterations": [
                vars(each)
                | {
                    "seconds": round(each.seconds, 6),
                    "rules": _json({name: effort for name, effort in each.rules.items() if effort.matches}),
                    "banned": list(each.banned),
                }
                for each in self.iterations
            ],
            "rules": _json(self.rules),
        }

    @property
    def headline(self) -> str:
        count = self.iterations[-1].number
        size = f"{self.nodes:,} nodes in {self.classes:,} classes"
        note = f"; {self.note}" if self.note else ""
        return f"{self.stop} after {count} iteration{'s' * (count != 1)}: {size}, {self.seconds:.2f} s{note}"

    def _tables(self) -> list[list[dict[str, Any]]]:
        steps = [
            {"iteration": each.number, "step": each.step, "phase": each.phase, "nodes": each.nodes}
            | {"classes": each.classes, "ms": each.seconds * 1000, "banned": " ".join(each.banned)}
            for each in self.iterations
        ]
        # Most built-in rules never match. They share a row, unless a search took a noticeable part of the run.
        rules = [
            {"rule": name, "matches": n, "ms": spent * 1000}
            for name, (n, spent) in self.rules.items()
            if n or name in self.added or spent > self.seconds / 20
        ]
        if idle := {*self.built_in} - {row["rule"] for row in rules}:
            rules.append({"rule": f"{len(idle)} other built-in rules", "matches": 0, "ms": None})
        return [steps, rules]

    def __str__(self) -> str:
        return "\n\n".join([self.headline, *map(tables.as_text, filter(None, self._tables()))])

    def _repr_html_(self) -> str:
        return "\n".join([f"<p>{self.headline}</p>", *map(tables.as_html, filter(None, self._tables()))])


def _json(efforts: dict[str, Effort]) -> dict[str, Any]:
    return {name: {"matches": matches, "seconds": round(spent, 6)} for name, (matches, spent) in efforts.items()}
