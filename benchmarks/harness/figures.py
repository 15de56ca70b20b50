"""A suite's raw figures, their JSON file, and the ratios between contenders."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np

from ..agreement import mismatch, relative_error
from .contenders import Failure

DIFFERS = "differs"


@dataclass
class Figures:
    """What one contender did with one program. Times are in seconds."""

    first_call: float | None = None  # with empty caches, on an idle machine
    error: float | None = None  # the largest difference from Halide's result, as a share of its largest magnitude
    turns: list[float] = field(default_factory=list)
    run: float | None = None  # the median of the turns
    failure: str | None = None
    reason: str | None = None
    operations: Sequence[float] = field(default_factory=list)  # for a point of the output, before and after the algebra
    laws: Sequence[str] = field(default_factory=list)

    def compare(self, output: np.ndarray, expected: np.ndarray) -> None:
        """Notes the difference from Halide's result, and raises a Failure if it is too large."""
        self.error = relative_error(output, expected)
        if problem := mismatch(output, expected):
            raise Failure(DIFFERS, problem)

    def fail(self, failure: Failure) -> None:
        self.failure, self.reason = failure.args


Row = Mapping[str, Figures]  # by contender
Results = Mapping[str, Row]  # by program
Groups = Mapping[str, Results]  # by title; each group of programs is reported apart


def save(groups: Groups, path: Path) -> None:
    path.write_text(json.dumps(groups, default=asdict, indent=1) + "\n")


def load(path: Path) -> Groups:
    return {
        title: {program: {name: Figures(**fields) for name, fields in row.items()} for program, row in results.items()}
        for title, results in json.loads(path.read_text()).items()
    }


def least(row: Row, contenders: Sequence[str], time: str = "run") -> float | None:
    """The seconds of the fastest of the contenders that have that time."""
    return min(filter(None, (getattr(row[name], time) for name in contenders if name in row)), default=None)


def speeds(results: Results, subjects: Sequence[str], rivals: Sequence[str], time: str = "run") -> dict[str, float]:
    """For each program where both have a time, how many times as fast the best subject is as the best rival."""
    pairs = {name: (least(row, subjects, time), least(row, rivals, time)) for name, row in results.items()}
    return {name: rival / subject for name, (subject, rival) in pairs.items() if subject and rival}


def why_not(row: Row, contenders: Sequence[str]) -> str:
    """How the contenders failed, if all of them that ran did."""
    failures = [row[name].failure for name in contenders if name in row]
    return ", ".join(dict.fromkeys(failures)) if all(failures) else ""
