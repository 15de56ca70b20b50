"""Holds the OpenCL text of an `operator` line to its meaning."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ... import backend
from ...interpreter import evaluate_each
from ...ir.buffers import Array
from ...ir.errors import HalideError
from ...ir.nodes import Instruction, Op
from ...ir.traversal import walk
from ...ir.types import F64
from ...rules.language import Meaning, OperatorLine
from ..cases import Refutation, as_text, place_of, values_of
from ..scalars.claims import Claim, Points, differ, select_points
from ..scalars.search import sizes
from ..smt.bits import APPROXIMATE
from ..smt.solver import Solver
from .devices import device_for
from .inputs import inputs_for, length_of
from .program import run_at_each_width

# The error that is allowed, in units in the last place of the largest value that the meaning computes.
_ULPS_IF_APPROXIMATE, _ULPS_IF_REAL = 16, 256
_MOST_MESSAGES = 3


@dataclass(frozen=True, eq=False)
class _Job:
    instruction: Instruction
    claim: Claim
    points: Points


class Bench:
    """Tries all the meanings of a line at once, when it is first asked about one."""

    def __init__(self, line: OperatorLine, device: str | None) -> None:
        self._line, self._selector = line, device
        self._found: dict[Meaning, Refutation | bool] | None = None
        self.obstacle: str | None = None  # why a meaning could not be tried

    def verdict(self, meaning: Meaning, solver: Solver) -> Refutation | bool:
        if self._found is None:
            self._found = self._try_all(solver)
        return self._found[meaning]

    def _try_all(self, solver: Solver) -> dict[Meaning, Refutation | bool]:
        line = self._line
        meanings = [meaning for type_ in line.types for meaning in line.meanings_at(type_)]
        found: dict[Meaning, Refutation | bool] = dict.fromkeys(meanings, True)
        if line.opencl is None:
            return found
        try:
            device = device_for(line, self._selector)
        except HalideError as error:
            self.obstacle = f"its OpenCL text must be run, but {error}"
            return dict.fromkeys(meanings, False)
        jobs: dict[Meaning, _Job] = {}
        for meaning in meanings:
            claim = claim_of(meaning)
            if "cl_khr_fp64" not in device.extensions and any(node.type == F64 for node in claim.nodes):
                continue  # no pipeline that has it runs there
            points = inputs_for(claim, solver)
            if points is not None and length_of(points):
                instruction = Instruction(line.name, meaning.parameters, meaning.value, line.opencl)
                jobs[meaning] = _Job(instruction, claim, points)
            elif points is not None:
                found[meaning], self.obstacle = False, "no operands were found at which its guard holds"
        for is_real in (False, True):
            if batch := {meaning: job for meaning, job in jobs.items() if meaning.is_real == is_real}:
                found |= zip(batch, _tried(list(batch.values()), device), strict=True)
        return found


def claim_of(meaning: Meaning) -> Claim:
    return Claim(meaning.value, meaning.value, meaning.guard, is_real=meaning.is_real)


def _tried(jobs: Sequence[_Job], device: backend.Device) -> list[Refutation | bool]:
    try:
        results = run_at_each_width([(job.instruction, job.points) for job in jobs], device, jobs[0].claim.is_real)
    except HalideError as error:
        if not jobs[1:]:
            return [Refutation({}, _complaint(str(error), device))]
        return [found for half in (jobs[: len(jobs) // 2], jobs[len(jobs) // 2 :]) for found in _tried(half, device)]
    return [_mismatch(job, each, device) or True for job, each in zip(jobs, results, strict=True)]


def _complaint(error: str, device: backend.Device) -> str:
    """The compiler's own words, without the places in a file that the user never sees."""
    messages = list(dict.fromkeys(re.findall(r"error: (?:\S+:\d+:\d+:? *(?:<[^>]*>: *)?)?(.+)", error)))
    return f"the text does not compile on {device}: {'; '.join(messages[:_MOST_MESSAGES])}" if messages else error


def _mismatch(job: _Job, results: Mapping[int, Array], device: backend.Device) -> Refutation | None:
    expected, slack = job.claim.run(job.points).left, _slack(job.claim, job.points)
    for lanes, given in results.items():
        wrong = differ(expected, given)
        if slack is not None:
            with np.errstate(all="ignore"):
                wrong &= ~(np.abs(expected - given) <= slack)
        if wrong.any():
            at = int(np.argmin(np.where(wrong, sizes(job.points), np.inf)))
            point, width = select_points(job.points, [at]), f"vectors of {lanes} lanes" if lanes > 1 else "scalars"
            said = f"the meaning is {as_text(expected[at])}, but the text gives {as_text(given[at])}"
            return Refutation(values_of(point), f"{place_of(point)}{said}, for {width} on {device}")
    return None


def _slack(claim: Claim, points: Points) -> Array | None:
    """None if the text must give the very bits of the meaning."""
    if not (claim.lhs.type.is_float and (claim.is_real or claim.operators & APPROXIMATE)):
        return None
    limits = np.finfo(claim.lhs.type.dtype)
    parts = (evaluate_each(node, points)[0] for node in walk(claim.lhs) if isinstance(node, Op) and node.type.is_float)
    finite = (np.where(np.isfinite(part), np.abs(part), 0) for part in parts)
    largest = np.max(np.broadcast_arrays(limits.tiny, *finite), 0)
    return np.asarray(largest * (limits.eps * (_ULPS_IF_REAL if claim.is_real else _ULPS_IF_APPROXIMATE)))
