"""One input under one variant: a row of the results, whatever happens."""

from __future__ import annotations

import hashlib
import json
import platform
import runpy
import sys
import time
from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ..frontend.realization import Realizable
from ..ir.errors import HalideError
from ..ir.printer import to_text
from ..rules import library
from ..workers import Crash, OutOfMemory, Overtime, Worker, borrowed_worker
from .config import Config, Input, Variant
from .egraph import RESULT_VERSION
from .files import read_text
from .jobs import Job, Query
from .saturation import Outcome, Saturation, supervise
from .settings import Settings

Row = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    key: str  # changes with anything that could change the row
    input: Input
    variant: Variant
    timeout: float

    def row(self, status: str, error: str | None = None, measured: Row | None = None) -> Row:
        return {
            "version": RESULT_VERSION,
            "key": self.key,
            "status": status,
            "error": error,
            "source": self.input.source,
            "number": self.input.number,
            "input": self.input.text,
            "variant": self.variant.name,
            "settings": self.variant.given,
            "seed": self.variant.settings.seed,
            **(measured or {}),
            "versions": versions(),
        }


def trials_of(config: Config) -> list[Trial]:
    trials, seen = [], Counter[str]()
    for each in config.inputs:
        content = read_text(each.script) if each.script else repr(each.query)
        for variant in config.variants:
            rules = [(rule.name, rule.text) for rule in variant.added]
            parts = [each.source, each.text, content, variant.name, variant.given, rules, config.timeout]
            identity = _digest(json.dumps([*parts, versions()["rules"]], sort_keys=True).encode())
            seen[identity] += 1  # an input may be listed twice
            trials.append(Trial(f"{identity}-{seen[identity]}", each, variant, config.timeout))
    return trials


@cache
def versions() -> dict[str, str]:
    folder = Path(library.__file__).parent
    files = sorted([*folder.glob("*.rules"), *folder.glob("analyses/*.egg")])
    return {
        **{package: version(package) for package in ("rewrite-halide", "egglog", "highspy")},
        "python": platform.python_version(),
        "rules": _digest(b"".join(path.read_bytes() for path in files)),
    }


def run_trial(trial: Trial, worker: Worker | None = None) -> Row:
    if worker is None:
        with borrowed_worker() as borrowed:
            return run_trial(trial, borrowed)
    settings = trial.variant.settings
    try:
        worker.deadline, worker.megabytes = float("inf"), settings.max_megabytes
        worker.call(_load)  # starting a process is not the trial's time
        worker.deadline = time.monotonic() + trial.timeout
        query = trial.input.query or worker.call(_lowered, trial.input, settings)
        job = Job(query, settings, trial.variant.added)
        outcome = supervise(job, worker)
        return trial.row("ok", None, worker.call(_measured, job, outcome))
    except Overtime:
        return trial.row("timeout", f"no result in {trial.timeout:g} seconds")
    except OutOfMemory:
        return trial.row("crash", f"the worker took more than {settings.max_megabytes} megabytes")
    except Crash as error:
        return trial.row("crash", str(error))
    except HalideError as error:
        return trial.row("error", str(error))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _load() -> None:
    from ..engine.pool import borrowed

    with borrowed(()):
        pass


def _lowered(given: Input, settings: Settings) -> Query:
    """The pipeline's loops after partitioning, which is what the compiler's last simplification is given."""
    assert given.script is not None
    sys.path.insert(0, str(given.script.parent))
    try:
        found = runpy.run_path(str(given.script)).get(given.text)
        func = found if isinstance(found, Realizable) or not callable(found) else found()
    finally:
        sys.path.remove(str(given.script.parent))
    if not isinstance(func, Realizable):
        raise HalideError(f"{given.source} is not a Func or a Pipeline, nor a function that returns one")
    options: Any = {name: getattr(settings, name) for name in ("rules", "without", "fast_math")}
    return Query(to_text(dict(func.lower(check_rules=False, **options).passes)["partition"]), is_statement=True)


def _measured(job: Job, outcome: Outcome) -> Row:
    return Saturation(job, outcome).to_json()
