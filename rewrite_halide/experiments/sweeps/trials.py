"""One input under one variant: a row of the results, whatever happens."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import runpy
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from typing import Any

from ...disk_cache import source_digest
from ...extract.ilp import start_solver
from ...frontend.execution.realization import Realizable
from ...ir.errors import HalideError
from ...ir.printer import to_text
from ...rules import library
from ...rules.language import load_rules
from ...workers import Crash, OutOfMemory, Overtime, Worker, borrowed_worker, tell
from ..egraphs.egraph import RESULT_VERSION
from ..files import read_text
from ..saturation.jobs import Job, Query
from ..saturation.runs import Outcome, Saturation, supervise
from ..settings import Settings
from .config import Config, Input, Variant
from .dependencies import Used, fingerprint, watched

Row = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    key: str  # changes with anything in the config, or named there, that could change the row
    input: Input
    variant: Variant
    timeout: float

    def row(self, status: str, error: str | None = None, measured: Row | None = None, used: Used | None = None) -> Row:
        circumstances = {"versions": dict(versions())} | ({"depends_on": used or {}} if self.input.script else {})
        return {
            "version": RESULT_VERSION,
            "key": f"{self.key}.{_digest(json.dumps(circumstances, sort_keys=True).encode())}",
            "status": status,
            "error": error,
            "source": self.input.source,
            "number": self.input.number,
            "input": self.input.text,
            "variant": self.variant.name,
            "settings": self.variant.given,
            "seed": self.variant.settings.seed,
            **(measured or {}),
            **circumstances,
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


def trial_key(row: Row) -> str:
    return str(row["key"]).partition(".")[0]


def current_rows(trials: Sequence[Trial], rows: Sequence[Row]) -> dict[str, Row]:
    """By a trial's key, its latest row that was made with today's packages and with what its script uses today."""
    by_key, current = {trial.key: trial for trial in trials}, {}
    fingerprint_now = cache(partial(fingerprint, environment=os.environ, search_path=sys.path))
    for row in reversed(rows):
        if (trial := by_key.get(trial_key(row))) and trial.key not in current:
            script, used = trial.input.script, row.get("depends_on")
            is_same = all(versions().get(name) == then for name, then in row["versions"].items() if name != "python")
            if is_same and (not script or (used and all(fingerprint_now(n, script) == used[n] for n in used))):
                current[trial.key] = row
    return current


@cache
def versions() -> dict[str, str]:
    return {
        **{package: version(package) for package in ("rewrite-halide", "egglog", "highspy", "numpy")},
        "python": platform.python_version(),
        "rules": _digest(b"".join(path.read_bytes() for path in library.files())),
        "code": _digest(source_digest("**/*.py")),
    }


def run_trial(trial: Trial, worker: Worker | None = None) -> Row:
    if worker is None:
        with borrowed_worker() as borrowed:
            return run_trial(trial, borrowed)
    if not trial.input.script:
        return _attempt(trial, worker)
    # A script gets a process of its own, with no module that another has loaded or changed.
    worker.stop()
    try:
        row = _attempt(trial, worker)
    finally:
        worker.stop()
    # Lowering reads the rule files again, unchecked.
    files, checked = trial.variant.settings.rules, trial.variant.added
    if tuple(rule for path in files for rule in load_rules(path)) != checked:
        raise HalideError(f"{' or '.join(files)} changed during the experiment; run it again")
    return row


def _attempt(trial: Trial, worker: Worker) -> Row:
    settings, query = trial.variant.settings, trial.input.query
    used: Used = {}
    row = partial(trial.row, used=used)
    try:
        worker.deadline, worker.megabytes = float("inf"), settings.max_megabytes
        worker.call(_load, settings.extractor)  # starting a process is not the trial's time
        worker.deadline = time.monotonic() + trial.timeout
        for news in () if query else worker.stream(_lowered, trial.input, settings):
            if isinstance(news, Query):
                query = news
            else:
                used |= news
        assert query is not None
        job = Job(query, settings, trial.variant.added)
        outcome = supervise(job, worker)
        return row("ok", None, worker.call(_measured, job, outcome))
    except Overtime:
        return row("timeout", f"no result in {trial.timeout:g} seconds")
    except OutOfMemory:
        return row("crash", f"the worker took more than {settings.max_megabytes} megabytes")
    except Crash as error:
        return row("crash", str(error))
    except HalideError as error:
        return row("error", str(error))


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _load(extractor: str) -> None:
    from ...engine.saturation import borrowed

    with borrowed((), ()):
        pass
    if extractor == "ilp":
        start_solver()


def _lowered(given: Input, settings: Settings) -> Iterator[Query | Used]:
    """The pipeline's loops after partitioning, which is what the compiler's last simplification is given.

    What the script uses is told before that, as it comes, since the script may crash or hang.
    """
    assert given.script is not None
    options: Any = {name: getattr(settings, name) for name in ("without", "fast_math")}
    options["rules"] = [os.path.abspath(path) for path in settings.rules]  # the script may change the folder
    with watched(given.script, tell):
        sys.argv = [str(given.script)]
        sys.path.insert(0, str(given.script.parent))
        found = runpy.run_path(str(given.script)).get(given.text)
        func = found if isinstance(found, Realizable) or not callable(found) else found()
    if not isinstance(func, Realizable):
        raise HalideError(f"{given.source} is not a Func or a Pipeline, nor a function that returns one")
    yield Query(to_text(dict(func.lower(check_rules=False, **options).passes)["partition"]), is_statement=True)


def _measured(job: Job, outcome: Outcome) -> Row:
    return Saturation(job, outcome).to_json()
