"""One input under one variant: a row of the results, whatever happens."""

from __future__ import annotations

import hashlib
import json
import os
import platform
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...disk_cache import source_digest
from ...extract.ilp import start_solver
from ...ir.errors import HalideError
from ...ir.printer import to_text
from ...rules import library
from ...rules.language import load_rules
from ...rules.language.analyses import analyses_of
from ...workers import Crash, OutOfMemory, Overtime, Worker, borrowed_worker
from ..egraphs.egraph import RESULT_VERSION, read_egraph
from ..files import read_text
from ..saturation.audits import audited
from ..saturation.jobs import Job, Query
from ..saturation.runs import Saturation
from ..saturation.supervision import Outcome
from ..settings import Settings
from .config import Config, Variant
from .dependencies import Used, fingerprint
from .inputs import VERDICTS, Input
from .scripts import pipeline_of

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
            **({"expected": self.input.expected} if self.input.expected else {}),
            **(measured or {}),
            **circumstances,
        }

    def failure(self, error: Exception, worker: Worker) -> tuple[str, str]:
        """The status that an error gives, and its text."""
        if isinstance(error, Overtime):
            return "timeout", f"no result in {self.timeout:g} seconds"
        if isinstance(error, OutOfMemory):
            return "crash", f"the worker took more than {worker.megabytes} megabytes"
        return "crash" if isinstance(error, Crash) else "error", str(error)


def trials_of(config: Config) -> list[Trial]:
    trials, seen = [], Counter[str]()
    variants = [_described(variant) for variant in config.variants]
    for each in config.inputs:
        content = read_text(each.script) if each.script else _content(each.graph) if each.graph else repr(each.query)
        # A time is given as a share of the first variant's.
        timing = [each.sizes, each.schedule, config.rounds, variants[0]] if each.is_timed else None
        for variant, described in zip(config.variants, variants, strict=True):
            parts = [each.source, each.text, content, *described, config.timeout, versions()["rules"]]
            identity = _digest(json.dumps([*parts, *filter(None, [each.expected, timing])], sort_keys=True).encode())
            seen[identity] += 1  # an input may be listed twice
            trials.append(Trial(f"{identity}-{seen[identity]}", each, variant, config.timeout))
    return trials


def _described(variant: Variant) -> list[Any]:
    rules = [(rule.name, rule.source if analyses_of(rule) else rule.text) for rule in variant.added]
    code = [_content(plugin.file) for plugin in variant.settings.plugins if plugin.file]
    return [variant.name, variant.given, rules, *code]


def _content(path: Path) -> str:
    try:
        return _digest(path.read_bytes())
    except OSError as error:
        raise HalideError(f"cannot read {path}: {error.strerror}") from None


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
    require_same_rules(trial.variant)
    return row


def require_same_rules(variant: Variant) -> None:
    """Lowering reads the rule files again, unchecked."""
    files = variant.settings.rules
    if tuple(load_rules(*files)) != variant.added:
        raise HalideError(f"{' or '.join(files)} changed during the experiment; run it again")


def _attempt(trial: Trial, worker: Worker) -> Row:
    settings, query = trial.variant.settings, trial.input.query
    used: Used = {}
    row = partial(trial.row, used=used)
    if trial.input.error:
        return row("error", trial.input.error)
    try:
        worker.deadline, worker.megabytes = float("inf"), settings.max_megabytes
        worker.call(_load, not trial.input.graph, settings.extractor == "ilp")  # that is not the trial's time
        worker.deadline = time.monotonic() + trial.timeout
        if trial.input.graph:
            return row("ok", None, worker.call(_extracted, trial.input.graph, settings))
        for news in () if query else worker.stream(_lowered, trial.input, settings):
            if isinstance(news, Query):
                query = news
            else:
                used |= news
        assert query is not None
        job = Job(query, settings, trial.variant.added)
        return row(*_judged(worker.call(_measured, job, audited(job, worker)), trial.input.expected))
    except (Overtime, OutOfMemory, HalideError) as error:
        return row(*trial.failure(error, worker))


def _judged(measured: Row, expected: str | None) -> tuple[str, str | None, Row]:
    """A status, what is wrong, and the rest of the row."""
    status, verdict = measured.pop("status"), measured["verdict"]
    error = measured.pop("detail", None)
    if expected in VERDICTS:
        measured["as_expected"] = status == "ok" and verdict is VERDICTS[expected]
        if verdict is not None and not measured["as_expected"]:
            status, error = "unsound", f"the expected answer is {expected}, but the run derived {str(verdict).lower()}"
    elif expected:
        measured["as_expected"] = measured["is_at_goal"]
    return status, error, measured


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:20]


def _load(saturates: bool, solves: bool) -> None:
    from ...engine.saturation import borrowed

    if saturates:
        with borrowed((), ()):
            pass
    if solves:
        start_solver()


def _lowered(given: Input, settings: Settings) -> Iterator[Query | Used]:
    """The pipeline's loops after partitioning, which is what the compiler's last simplification is given."""
    options: Any = {name: getattr(settings, name) for name in ("without", "fast_math")}
    options["rules"] = [os.path.abspath(path) for path in settings.rules]  # the script may change the folder
    passes = pipeline_of(given).lower(check_rules=False, **options).passes
    yield Query(to_text(dict(passes)["partition"]), is_statement=True)


def _measured(job: Job, outcome: Outcome) -> Row:
    """The built-in rules that never matched would be most of a row."""
    row, idle = Saturation(job, outcome).to_json(), {"matches": 0, "seconds": 0}
    return row | {"rules": {name: n for name, n in row["rules"].items() if n != idle or name in outcome.report.added}}


def _extracted(path: Path, settings: Settings) -> Row:
    graph = read_egraph(path)
    found = graph.extract(settings.extractor, seconds=settings.extractor_seconds, seed=settings.seed).to_json()
    costs = {name: found[name] for name in ("tree_cost", "dag_cost", "gap")}
    return {"nodes": graph.nodes, "classes": graph.classes, **costs, "extractor_seconds": round(found["seconds"], 6)}
