"""`rewrite-halide prove`, `simplify`, `explain` and `rules`."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..ir.errors import HalideError

if TYPE_CHECKING:
    from ..reasoning import Question, Reasoner

Expression = Annotated[str | None, typer.Argument(metavar="EXPR", help="Undeclared variables are int32.")]
File = Annotated[
    typer.FileBinaryRead | None, typer.Option("--file", help="One expression a line, or - for standard input.")
]
Assume = Annotated[list[str] | None, typer.Option("--assume", metavar="COND", help="Take this as given.")]
Rules = Annotated[list[Path] | None, typer.Option("--rules", metavar="FILE", help="Add the rules of this file.")]
CheckRules = Annotated[
    bool, typer.Option("--check/--no-check", help="Check added rules, and refuse one that is not proved.")
]
Without = Annotated[
    list[str] | None, typer.Option("--without", metavar="NAME", help="Switch off a rule or a rule set.")
]
FastMath = Annotated[bool, typer.Option("--fast-math", help="Let floats follow the rules of real arithmetic.")]

_VERDICTS = {True: "true", False: "false", None: "unknown"}


def _reasoner(assume: Assume, rules: Rules, check_rules: bool, without: Without, fast_math: bool) -> Reasoner:
    from ..reasoning import Reasoner

    return Reasoner(
        assume=assume or (),
        rules=rules or (),
        check_rules=check_rules,
        without=without or (),
        fast_math=fast_math or None,
    )


def prove(
    expression: Expression = None,
    file: File = None,
    assume: Assume = None,
    rules: Rules = None,
    check_rules: CheckRules = True,
    without: Without = None,
    fast_math: FastMath = False,
) -> None:
    """Print true if a condition holds for all values, false if for none, and otherwise unknown."""
    reasoner = _reasoner(assume, rules, check_rules, without, fast_math)
    _answer(reasoner, lambda some: [_VERDICTS[v] for v in reasoner.prove_all(some)], expression, file, True)


def simplify(
    expression: Expression = None,
    file: File = None,
    assume: Assume = None,
    rules: Rules = None,
    check_rules: CheckRules = True,
    without: Without = None,
    fast_math: FastMath = False,
) -> None:
    """Print the cheapest equal expression."""
    reasoner = _reasoner(assume, rules, check_rules, without, fast_math)
    _answer(reasoner, reasoner.simplify_all, expression, file, False)


def explain(
    expression: Annotated[str, typer.Argument(metavar="EXPR")],
    assume: Assume = None,
    rules: Rules = None,
    check_rules: CheckRules = True,
    without: Without = None,
    fast_math: FastMath = False,
) -> None:
    """Print the result of proving or simplifying, and a minimal set of named rules that gives it."""
    typer.echo(_reasoner(assume, rules, check_rules, without, fast_math).explain(expression))


def rules(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[WORD]...", help="Each must be in the name, the set or the text.")
    ] = None,
    rule_set: Annotated[str | None, typer.Option("--set", metavar="NAME", help="Only this rule set.")] = None,
    rules: Rules = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON list, with an object a rule.")] = False,
) -> None:
    """List the rules, and the named steps of the analyses, by rule set."""
    from ..reasoning import list_rules

    sets = dict.fromkeys(rule.rule_set for rule in list_rules(rules=rules or ()))
    if rule_set not in (None, *sets):
        raise HalideError(f"there is no rule set {rule_set!r}; the sets are {', '.join(sets)}")
    found = [rule for rule in list_rules(*words or (), rules=rules or ()) if rule_set in (None, rule.rule_set)]
    if as_json:
        typer.echo(json.dumps([rule._asdict() for rule in found], indent=2))
        return
    for name in sets:
        if members := [str(rule) for rule in found if rule.rule_set == name]:
            typer.echo("\n".join([f"# {name}", *members]))


def _answer(
    reasoner: Reasoner,
    ask: Callable[[list[Question]], Sequence[str]],
    expression: Expression,
    file: File,
    is_condition: bool,
) -> None:
    from ..reasoning import holds_expression

    if (expression is None) == (file is None):
        raise HalideError("give either an expression, in quotes, or --file")
    if expression is not None:
        typer.echo(ask([reasoner.question(expression, is_condition=is_condition)])[0])
        return
    assert file is not None
    # Line n of the output answers line n of the input, so a blank line or a comment gets a blank line.
    lines = [line.decode("utf-8-sig", "replace") for line in file.read().splitlines()]
    answers, questions = [""] * len(lines), {}
    for index, line in enumerate(lines):
        if holds_expression(line):
            try:
                questions[index] = reasoner.question(line, is_condition=is_condition, file=file.name, line=index + 1)
            except HalideError as error:
                typer.echo(f"error: {error}", err=True)
                answers[index] = "error"
    failed = "error" in answers
    for index, answer in zip(questions, ask(list(questions.values())), strict=True):
        answers[index] = answer
    typer.echo("".join(f"{answer}\n" for answer in answers), nl=False)
    if failed:
        raise typer.Exit(1)
