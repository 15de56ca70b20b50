"""`rewrite-halide fuzz`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from statistics import geometric_mean
from typing import TYPE_CHECKING, Annotated

import typer

from ..ir.errors import HalideError

if TYPE_CHECKING:
    from ..fuzz import SpeedTrial, Trial

_DEFAULT_SECONDS = 60
_LINE_EVERY = 25  # rounds
_WORST_SHOWN = 10
# The steps that the summary counts.
_SHOWN = {
    "pipelines": {"pass loop nests": "", "the device": "on the device", "Halide": "against Halide"},
    "expressions": {"the simplifier": "", "the prover": "put to the prover", "the device": "on the device"},
    "formulas": {
        "the algebra": "",
        "the rewritten definitions": "rewritten",
        "the device": "on the device",
        "the rewritten loops": "there as rewritten",
    },
}


class Subject(StrEnum):
    EXPRESSIONS = "expressions"
    PIPELINES = "pipelines"
    FORMULAS = "formulas"


def fuzz(
    rules: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Add these rules, unchecked, and aim at them.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The same seed gives the same cases.")] = 0,
    seconds: Annotated[
        float | None, typer.Option(metavar="S", min=0, help="Stop searching then. Default: 60, unless --rounds.")
    ] = None,
    rounds: Annotated[int | None, typer.Option(metavar="N", min=0, help="A round has one case of each kind.")] = None,
    start: Annotated[int, typer.Option(metavar="N", min=0, help="The first round, to resume a run.")] = 0,
    only: Annotated[Subject | None, typer.Option(help="Leave the other kinds of case out.")] = None,
    speed: Annotated[
        bool, typer.Option("--speed", help="Time automatic schedules against the plain one, at megapixel sizes.")
    ] = False,
    without: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Switch off a rule or a rule set.")] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Where the scripts of failures go.")] = Path(),
    keep_going: Annotated[bool, typer.Option("--keep-going", help="Do not stop at the first failure.")] = False,
    shrink_seconds: Annotated[float, typer.Option(metavar="S", min=0, help="For each failure.")] = 60,
    step_seconds: Annotated[float, typer.Option(metavar="S", min=1, help="A longer step counts as a hang.")] = 120,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON for each case.")] = False,
) -> None:
    """Compare random pipelines, formulas and expressions with the interpreter. Exit status 1 if any fails."""
    from .. import fuzz as fuzzing

    if seconds is None:
        seconds = _DEFAULT_SECONDS if rounds is None else float("inf")
    if speed:
        if only:
            raise HalideError("--speed draws its own pipelines, so --only does not apply")
        timed = fuzzing.fuzz_speed(
            seed=seed,
            seconds=seconds,
            start=start,
            rounds=rounds,
            rules=rules or (),
            without=without or (),
            step_seconds=step_seconds,
        )
        _report_speed(timed, seed, start, out, as_json)
        return
    subjects = [subject.value for subject in ([only] if only else Subject)]
    trials = fuzzing.fuzz(
        seed=seed,
        seconds=seconds,
        start=start,
        rounds=rounds,
        subjects=subjects,
        rules=rules or (),
        without=without or (),
        shrink_seconds=shrink_seconds,
        step_seconds=step_seconds,
    )
    tally = _Tally(subjects, start)
    for trial in trials:
        tally.add(trial)
        if trial.failure and not as_json:
            typer.secho(f"seed {seed}, round {trial.round}: {trial.subject} failed", fg="red")
            code = (line for line in trial.failure.script.splitlines(keepends=True) if not line.startswith("#"))
            typer.echo(f"{trial.failure}\n\n{''.join(code)}")
        script = _saved(trial, seed, out)
        if as_json:
            typer.echo(json.dumps(_record(trial, seed, script)))
        elif script:
            typer.echo(f"script: {script}")
        elif trial.subject == subjects[-1] and tally.next_round % _LINE_EVERY == 0:
            typer.echo(f"round {tally.next_round}: {tally}", err=True)
        if trial.failure and not keep_going:
            break
    if tally.laws:
        uses = ", ".join(f"{law} {count}" for law, count in tally.laws.most_common())
        typer.echo(f"formulas by law: {uses}", err=as_json)
    typer.echo(f"{tally}\nto go on: --seed {seed} --start {tally.next_round}", err=as_json)
    if tally.failures:
        raise typer.Exit(1)


class _Tally:
    def __init__(self, subjects: list[str], start: int) -> None:
        self.passed: dict[str, Counter[str]] = {subject: Counter() for subject in subjects}
        self.next_round, self.skipped, self.failures = start, 0, 0
        self.laws: Counter[str] = Counter()

    def add(self, trial: Trial) -> None:
        self.passed[trial.subject] += trial.passed
        self.laws.update(trial.laws)
        self.skipped += bool(trial.skipped and not trial.passed["the device"])
        self.failures += trial.failure is not None
        self.next_round = trial.round + bool(trial.failure or trial.subject == list(self.passed)[-1])

    def __str__(self) -> str:
        parts = []
        for subject, passed in self.passed.items():
            (total, _), *others = ((passed[step], label) for step, label in _SHOWN[subject].items())
            parts.append(f"{total} {subject} ({', '.join(f'{count} {label}' for count, label in others)})")
        return f"{'; '.join(parts)}; {self.skipped} skipped; {self.failures} failed"


def _saved(trial: Trial, seed: int, folder: Path) -> Path | None:
    if trial.failure is None:
        return None
    return _written(folder / f"fuzz_{trial.subject}_{seed}_{trial.round}.py", trial.failure.script)


def _written(path: Path, script: str) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(script, encoding="utf-8")
    except OSError as error:
        raise HalideError(f"cannot write {path}: {error.strerror}") from None
    return path


def _record(trial: Trial, seed: int, script: Path | None) -> dict[str, object]:
    found = trial.failure
    failure = found and {"step": found.step, "detail": found.detail, "rules": found.rules, "script": str(script)}
    place = {"seed": seed, "round": trial.round, "subject": trial.subject}
    return place | {"passed": trial.passed, "laws": trial.laws, "skipped": trial.skipped or None, "failure": failure}


def _report_speed(timed: Iterable[SpeedTrial], seed: int, start: int, folder: Path, as_json: bool) -> None:
    trials: list[SpeedTrial] = []
    for trial in timed:
        trials.append(trial)
        script = _written(folder / f"fuzz_speed_{seed}_{trial.round}.py", trial.script) if trial.failure else None
        if as_json:
            record = {"seed": seed, "round": trial.round, "subject": "speed", "steps": trial.workload.steps}
            record |= {"automatic": trial.automatic, "plain": trial.plain, "set_aside": trial.set_aside}
            typer.echo(json.dumps(record | {"failure": script and {"detail": trial.failure, "script": str(script)}}))
            continue
        for reason in trial.set_aside:
            typer.echo(f"seed {seed}, round {trial.round}: {reason}")
        if script:
            typer.secho(f"seed {seed}, round {trial.round}: {trial.failure}", fg="red")
            typer.echo(f"script: {script}")
        if len(trials) % _LINE_EVERY == 0:
            typer.echo(f"round {trial.round + 1}: {_speed_summary(trials)}", err=True)
    worst = sorted((trial for trial in trials if trial.ratio), key=lambda trial: -trial.ratio)[:_WORST_SHOWN]
    if worst and not as_json:
        typer.echo("round  automatic ms  plain ms  ratio  size         steps")
        for each in worst:
            times = f"{each.automatic * 1e3:12.2f}  {each.plain * 1e3:8.2f}  {each.ratio:5.2f}"
            size = "x".join(map(str, each.workload.size))
            typer.echo(f"{each.round:5}  {times}  {size:11}  {', '.join(each.workload.steps)}")
    typer.echo(f"{_speed_summary(trials)}\nto go on: --seed {seed} --start {start + len(trials)}", err=as_json)
    if any(trial.failure for trial in trials):
        raise typer.Exit(1)


def _speed_summary(trials: list[SpeedTrial]) -> str:
    parts = [f"{len(trials)} pipelines"]
    if ratios := [trial.ratio for trial in trials if trial.ratio]:
        mean, worst = geometric_mean(ratios), max(ratios)
        parts.append(f"{mean:.2f} of the plain schedule's time in the geometric mean, and {worst:.2f} at worst")
    parts.append(f"{sum(bool(trial.set_aside) for trial in trials)} with a schedule set aside")
    return "; ".join([*parts, f"{sum(bool(trial.failure) for trial in trials)} failed"])
