"""The settings of saturation, as flags that several commands share."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

PLUGIN = "A PLUGIN is FILE.py:NAME, MODULE:NAME or the name of an entry point."
# By setting: its type, its flag, what its value is called, and its help.
_FLAGS: dict[str, tuple[Any, str, str | None, str]] = {
    "rules": (list[Path], "--rules", "FILE", "Add the rules of this file."),
    "check_rules": (bool, "--check/--no-check", None, "Refuse an added rule that is not proved. Default: on."),
    "without": (list[str], "--without", "NAME", "Switch off a rule or a rule set."),
    "fast_math": (bool, "--fast-math", None, "Let floats follow the rules of real arithmetic."),
    "builtin_rules": (
        bool,
        "--builtin-rules/--no-builtin-rules",
        None,
        "Use the built-in rule files. Default: on.",
    ),
    "baseline": (bool, "--baseline", None, "Only rules and constant folding: no other analysis, and no commutativity."),
    "phases": (
        list[str],
        "--phase",
        "SETS[:N]",
        "Run these rule sets, for N iterations. Repeat it for more phases.",
    ),
    "scheduler": (str, "--scheduler", "plain|backoff|PLUGIN", f"Default: backoff. {PLUGIN}"),
    "match_limit": (int, "--match-limit", "N", "Back-off bans a rule with more matches. Default: 1000."),
    "ban_length": (int, "--ban-length", "N", "The iterations of a first ban. Default: 5."),
    "stop_at_goal": (bool, "--stop-at-goal/--no-stop-at-goal", None, "Default: on."),
    "pulse": (int, "--pulse", "N", "Extract and restart after each N iterations, and at the node limit."),
    "max_iterations": (int, "--max-iterations", "N", "Default: 10."),
    "max_nodes": (int, "--max-nodes", "N", "Default: 20000."),
    "max_seconds": (float, "--max-seconds", "S", "Default: no limit."),
    "max_megabytes": (int, "--max-megabytes", "N", "Default: 1200."),
    "cost": (str, "--cost", "size|cpu|gpu|PLUGIN", "Default: size."),
    "extractor": (str, "--extractor", "tree|greedy|ilp|PLUGIN", "Default: greedy."),
    "extractor_seconds": (float, "--extractor-seconds", "S", "The time limit of ilp. Default: 10."),
    "seed": (int, "--seed", "N", "For ilp. Default: 0."),
}


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Fill a command's `**settings` with a flag for each setting that it doesn't name. One not given is None."""
    signature = inspect.signature(command, eval_str=True)
    *parameters, _ = signature.parameters.values()
    for name, (type_, flag, metavar, help_) in _FLAGS.items():
        if name not in signature.parameters:
            option = typer.Option(flag, metavar=metavar, help=help_, show_default=False, rich_help_panel="Saturation")
            kind, annotation = inspect.Parameter.KEYWORD_ONLY, Annotated[type_ | None, option]
            parameters.append(inspect.Parameter(name, kind, default=None, annotation=annotation))
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
