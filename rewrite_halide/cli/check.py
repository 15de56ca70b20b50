"""`rewrite-halide check`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..check import RuleReport, Verdict, check_files

_COLOURS = {Verdict.PROVED: None, Verdict.TESTED: "yellow", Verdict.DISPROVED: "red"}


def check(
    files: Annotated[
        list[Path] | None, typer.Argument(metavar="[FILE]...", help="Rule files. Default: the built-in rules.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON list, with an object a rule.")] = False,
    warnings: Annotated[
        bool, typer.Option(help="Look for new overflow, guards that never hold and rules that others derive.")
    ] = True,
    device: Annotated[
        str | None, typer.Option(help="Where the OpenCL text of operator lines runs, as `devices` lists it.")
    ] = None,
) -> None:
    """Prove or disprove each rule, for each type that it claims. Exit status 1 if any is disproved."""
    reports = _check_with_progress(files or [], warnings, device)
    if as_json:
        typer.echo(json.dumps([report.to_json() for report in reports], indent=2))
    else:
        for report in reports:
            typer.secho(str(report), fg=_COLOURS[report.verdict])
        typer.echo(_summary(reports))
    if any(report.verdict is Verdict.DISPROVED for report in reports):
        raise typer.Exit(1)


def _check_with_progress(files: Sequence[Path], warnings: bool, device: str | None) -> list[RuleReport]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        console.show_cursor()  # Ctrl-C ends the process at once, which would leave it hidden
        line = bar.add_task("reading", total=None)

        def show(task: str, done: int, total: int) -> None:
            bar.update(line, description=task, completed=done, total=total)
            if bar.disable and done and done % 50 == 0:  # a log gets a line now and then
                typer.echo(f"{task}: {done} of {total} rules", err=True)

        return check_files(*files, warnings=warnings, progress=show, device=device)


def _summary(reports: Sequence[RuleReport]) -> str:
    counts = Counter(report.verdict for report in reports)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in Verdict)
    warned = sum(bool(report.warnings) for report in reports)
    summary = f"{len(reports)} rule{'s' * (len(reports) != 1)}: {verdicts}" + f"; {warned} with warnings" * bool(warned)
    return "A tested rule may be false, so --rules and rules= refuse it.\n" * bool(counts[Verdict.TESTED]) + summary
