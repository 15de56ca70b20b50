"""Runs cases in a child process, so that a crash or a hang is a finding like any other."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ..workers import Crash, OutOfMemory, Overtime, Worker
from .cases import Case, Mismatch, Setup, Step, Unfit

_MOST_MEGABYTES = 3000
# Nothing that is built here is wanted again.
NO_CACHES = {"REWRITE_HALIDE_CACHE": "off", "POCL_KERNEL_CACHE": "0", "PYOPENCL_NO_CACHE": "1"}


class Fault(NamedTuple):
    step: str
    kind: str
    detail: str
    culprit: Case | None = None

    def is_like(self, other: Fault | None) -> bool:
        return other is not None and (self.step, self.kind) == (other.step, other.kind)


@dataclass
class Outcome:
    passed: list[Step] = field(default_factory=list)
    fault: Fault | None = None
    unfit: str = ""  # why the steps stopped short, though nothing is wrong


class OutOfTime(Exception):
    pass


class Trials:
    """A step that takes more than `step_seconds` is a fault. At `deadline`, `run` raises OutOfTime."""

    def __init__(self, step_seconds: float) -> None:
        self.step_seconds, self.deadline = step_seconds, float("inf")
        self._worker = Worker()
        self._worker.megabytes = _MOST_MEGABYTES

    def close(self) -> None:
        self._worker.stop()

    def run(self, case: Case, setup: Setup, last_step: str = "") -> Outcome:
        outcome, step = Outcome(), Step("starting")
        try:
            self._allow_a_step()
            for news in self._worker.stream(_compared, case, setup, last_step):
                self._allow_a_step()
                if isinstance(news, Step):
                    outcome.passed.append(step := news)
                elif isinstance(news, Fault):
                    outcome.fault = news
                else:
                    outcome.unfit = news
        except Overtime:
            if time.monotonic() >= self.deadline:
                raise OutOfTime from None
            outcome.fault = Fault(step.name, "hang", f"no end after {self.step_seconds:g} seconds")
        except OutOfMemory:
            outcome.fault = Fault(step.name, "out of memory", f"more than {_MOST_MEGABYTES} MB of memory")
        except Crash as crash:
            # Asked for by name, that step runs in a new process without our compiler.
            if step.name == "Halide" and (last_step == step.name or self.run(case, setup, step.name).unfit):
                outcome.unfit = f"Halide crashes on it: {crash}"
            else:
                outcome.fault = Fault(step.name, "crash", str(crash))
        if outcome.fault or outcome.unfit:
            del outcome.passed[-1:]
        return outcome

    def _allow_a_step(self) -> None:
        self._worker.deadline = min(self.deadline, time.monotonic() + self.step_seconds)


def _compared(case: Case, setup: Setup, last_step: str) -> Iterator[Step | Fault | str]:
    os.environ.update(NO_CACHES)
    name = "starting"
    try:
        for step in case.compare(setup, last_step):
            if name == last_step:
                return
            name = step.name
            yield step
    except Unfit as reason:
        yield str(reason)
    except GeneratorExit:
        raise
    except BaseException as error:  # egglog's panics are not Exceptions
        mismatch = error if isinstance(error, Mismatch) else Mismatch.of(error)
        yield Fault(name, mismatch.kind, str(mismatch), mismatch.culprit)
