"""`rewrite-halide saturate`, `show`, `extract`, `experiment` and `suggest`."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from typing import Annotated, Any

import typer

from ..ir.errors import HalideError
from .flags import PLUGIN, with_settings
from .reasoning import Assume, CheckRules, FastMath, Rules, Without

Expression = Annotated[str, typer.Argument(metavar="EXPR", help="In the infix form, or as an s-expression.")]
Goal = Annotated[str | None, typer.Option(metavar="EXPR", help="Stop when the expression is shown to equal this.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


@with_settings
def saturate(
    expression: Expression,
    assume: Assume = None,
    goal: Goal = None,
    as_json: AsJson = False,
    write_json: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the e-graph as egraph-serialize JSON.")
    ] = None,
    write_egg: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a program for egglog.")] = None,
    **settings: Any,
) -> None:
    """Grow an expression's e-graph, and print the best term and what each iteration and rule did.

    Exit status 1 if unchecked rules derived something false.
    """
    from .. import experiments
    from ..experiments.files import write_text

    _require_separate({"--write-egg": write_egg, "--write-json": write_json}, settings)
    result = experiments.saturate(expression, assume=assume or (), goal=goal, **settings)
    if write_egg:
        write_text(write_egg, result.to_egglog())
    if write_json:
        result.egraph.write(write_json)
    typer.echo(json.dumps(result.to_json(), indent=2) if as_json else result)
    if result.unsoundness:
        raise typer.Exit(1)


@with_settings
def show(
    expression: Expression,
    assume: Assume = None,
    goal: Goal = None,
    output: Annotated[Path, typer.Option("--output", "-o", help="An .svg or .html file.")] = Path("egraph.svg"),
    **settings: Any,
) -> None:
    """Draw an expression's e-graph, with the extracted term marked."""
    from .. import experiments
    from ..experiments.files import write_text
    from ..experiments.sweeps.results import page

    if output.suffix.lower() not in (".svg", ".html"):
        raise HalideError(f"cannot draw to {output}: its name must end in .svg or .html")
    _require_separate({"--output": output}, settings)
    result = experiments.saturate(expression, assume=assume or (), goal=goal, **settings)
    if output.suffix.lower() == ".svg":
        write_text(output, result.egraph.to_svg(result.best))
    else:
        write_text(output, page(expression, f"<h2><code>{escape(expression)}</code></h2>{result._repr_html_()}"))
    typer.echo(f"{result.unsoundness or result.best.term}\nWrote {output}")
    if result.unsoundness:
        raise typer.Exit(1)


def extract(
    file: Annotated[Path, typer.Argument(metavar="FILE.json", help="An e-graph as egraph-serialize JSON.")],
    extractor: Annotated[str, typer.Option(metavar="tree|greedy|ilp|PLUGIN", help=PLUGIN)] = "greedy",
    seconds: Annotated[float, typer.Option("--extractor-seconds", "--seconds", help="The time limit of ilp.")] = 10,
    root: Annotated[list[str] | None, typer.Option(metavar="ID", help="A class. Default: the file's roots.")] = None,
    as_json: AsJson = False,
) -> None:
    """Choose the cheapest term of an e-graph, and print its tree cost and DAG cost."""
    from ..experiments import read_egraph

    found = read_egraph(file, roots=root or ()).extract(extractor, seconds=seconds)
    typer.echo(json.dumps(found.to_json(), indent=2) if as_json else found)


def experiment(
    config: Annotated[Path, typer.Argument(metavar="CONFIG.toml")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A folder. Default: CONFIG-results.")] = None,
    workers: Annotated[int | None, typer.Option(help="Local processes. Default: one a core.")] = None,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")] = None,
) -> None:
    """Run each input under each variant, and write tables, plots and a report. Run it again to resume.

    Exit status 1 if a trial is unsound.
    """
    from ..experiments import run_experiment

    with _progress("trials") as progress:
        results = run_experiment(config, output=output, workers=workers, dask=dask, progress=progress)
    typer.echo(f"{results}\n\nWrote {results.folder / 'report.html'}")
    if results.unsound:
        raise typer.Exit(1)


def suggest(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="One condition a line.")],
    assume: Assume = None,
    rules: Rules = None,
    check_rules: CheckRules = True,
    without: Without = None,
    fast_math: FastMath = False,
    seconds: Annotated[float, typer.Option(help="Give up on a condition after this long.")] = 30,
) -> None:
    """Print, as a rule file, proved rules that decide conditions which stay unknown."""
    from ..experiments.files import numbered_queries
    from ..experiments.suggestions.suggester import Suggester

    suggester = Suggester(
        assume=assume or (),
        rules=rules or (),
        check_rules=check_rules,
        without=without or (),
        fast_math=fast_math or None,
    )
    lines, questions = numbered_queries(file), {}
    for line, text in lines:
        try:
            questions[line] = suggester.question(text, is_condition=True, file=str(file), line=line)
        except HalideError as error:
            typer.echo(f"error: {error}", err=True)
    findings, proposed, unknown = suggester.examine_all(list(questions.values()), seconds), 0, 0
    for line, (suggestions, remark) in zip(questions, findings, strict=True):
        for suggestion in suggestions:
            typer.echo(suggestion)
        if remark:
            typer.echo(f"{file}:{line}: {remark}", err=True)
        proposed, unknown = proposed + len(suggestions), unknown + bool(remark)
    typer.echo(f"rules proposed: {proposed}; conditions still unknown: {unknown} of {len(questions)}", err=True)
    if len(questions) < len(lines):
        raise typer.Exit(1)


def _require_separate(outputs: dict[str, Path | None], settings: dict[str, Any]) -> None:
    from ..experiments.files import require_separate
    from ..experiments.saturation.jobs import added_rules, files_read
    from ..experiments.settings import settings_of

    named = {f"{flag} {path}": path for flag, path in outputs.items()}
    chosen = settings_of(settings | {"check_rules": False})
    require_separate({"printing": "/dev/stdout", **named}, files_read(chosen, added_rules(chosen)))


@contextmanager
def _progress(what: str) -> Iterator[Callable[[int, int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    console = Console(stderr=True)
    columns = (what, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        console.show_cursor()  # Ctrl-C ends the process at once, which would leave it hidden
        line, tenths = bar.add_task(what, total=None), set()

        def show(done: int, total: int) -> None:
            bar.update(line, completed=done, total=total)
            if bar.disable and 10 * done // total not in tenths:  # a log gets a line now and then
                tenths.add(10 * done // total)
                typer.echo(f"{done} of {total} {what}", err=True)

        yield show
