"""`rewrite-halide check`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from ..check import RuleReport, Verdict, check_rules
from ..check.reports import unread_as_json
from ..rules.language import Rule, Unread, read_files
from ..rules.library import builtin_rules

_COLOURS = {Verdict.PROVED: None, Verdict.TESTED: "yellow", Verdict.UNCHECKED: "yellow", Verdict.DISPROVED: "red"}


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
    """Prove or disprove each rule, for each type that it claims. Exit status 1 if any is disproved.

    A rule with a mistake is listed, the others are still judged, and the status is 2.
    """
    lines = read_files(*files) if files else builtin_rules()
    unread = [line for line in lines if isinstance(line, Unread)]
    mistakes = [each for each in unread if not each.is_skipped]
    for mistake in mistakes:
        typer.echo(f"error: {mistake}", err=True)
    reports = _check_with_progress([line for line in lines if isinstance(line, Rule)], warnings, device, bool(files))
    remaining = iter(reports)
    entries = [line if isinstance(line, Unread) else next(remaining) for line in lines]
    if as_json:
        objects = [unread_as_json(each) if isinstance(each, Unread) else each.to_json() for each in entries]
        typer.echo(json.dumps(objects, indent=2))
    elif reports or not mistakes:
        for entry in entries:
            if isinstance(entry, RuleReport):
                typer.secho(str(entry), fg=_COLOURS[entry.verdict])
            elif entry.is_skipped:
                typer.secho(str(entry), fg="yellow")
        typer.echo(_summary(reports, len(unread) - len(mistakes), len(mistakes)))
    raise typer.Exit(2 if mistakes else int(any(report.verdict is Verdict.DISPROVED for report in reports)))


def _check_with_progress(rules: Sequence[Rule], warnings: bool, device: str | None, keep: bool) -> list[RuleReport]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = ("{task.description}", BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        console.show_cursor()  # Ctrl-C ends the process at once, which would leave it hidden
        line = bar.add_task("checking", total=None)

        def show(task: str, done: int, total: int) -> None:
            bar.update(line, description=task, completed=done, total=total)
            if bar.disable and done and done % 50 == 0:  # a log gets a line now and then
                typer.echo(f"{task}: {done} of {total} rules", err=True)

        return check_rules(rules, warnings=warnings, progress=show, device=device, keep=keep)


def _summary(reports: Sequence[RuleReport], skipped: int, mistakes: int) -> str:
    counts = Counter(report.verdict for report in reports)
    verdicts = ", ".join(
        f"{counts[verdict]} {verdict}" for verdict in Verdict if counts[verdict] or verdict is not Verdict.UNCHECKED
    )
    warned = sum(bool(report.warnings) for report in reports)
    summary = f"{len(reports)} rule{'s' * (len(reports) != 1)}: {verdicts}" + f"; {warned} with warnings" * bool(warned)
    summary += f"; {skipped} more skipped" * bool(skipped) + f"; {mistakes} more could not be read" * bool(mistakes)
    return "A tested rule may be false, so --rules and rules= refuse it.\n" * bool(counts[Verdict.TESTED]) + summary
