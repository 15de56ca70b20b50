"""The command `rewrite-halide`."""

from __future__ import annotations

import gc
import signal
import sys
import warnings

import typer

from ..ir.errors import HalideError, reporting_bugs
from ..process import collecting_rarely
from .check import check
from .demo import demo, devices
from .fuzz import fuzz
from .reasoning import explain, prove, rules, simplify, why
from .workbench import experiment, extract, saturate, show, suggest

__all__ = ["main"]

app = typer.Typer(
    help="Halide's compiler passes as checked rewrite rules on e-graphs.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (demo, devices, check, fuzz, rules, experiment, extract, suggest):
    app.command()(_command)
for _reader in (prove, simplify, explain, why, saturate, show):
    # An expression may start with a minus sign.
    app.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})(_reader)


def main() -> None:
    # Python would see Ctrl-C only after a step of egglog or of a solver. There is nothing to tidy: workers end with
    # their parent, and an experiment's rows are on disk as soon as they are made.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        with reporting_bugs("running this command"), collecting_rarely(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: typer.echo(f"warning: {message}", err=True)
            app(prog_name="rewrite-halide")
    except HalideError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2)
    finally:
        gc.freeze()  # or Python would look through every rule and term for cycles as it exits
