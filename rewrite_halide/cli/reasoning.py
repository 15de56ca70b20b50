"""`rewrite-halide prove`, `simplify`, `explain`, `why` and `rules`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..ir.errors import HalideError

if TYPE_CHECKING:
    from ..reasoning import Limits, Reasoner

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
Verify = Annotated[
    bool, typer.Option("--verify", help="Check each step by its rule or with z3, and count the steps by outcome.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def _reasoner(
    assume: Assume,
    rules: Rules,
    check_rules: bool,
    without: Without,
    fast_math: bool,
    verify: bool = False,
    limits: Limits | None = None,
) -> Reasoner:
    from ..reasoning import Reasoner

    return Reasoner(
        assume=assume or (),
        rules=rules or (),
        check_rules=check_rules,
        without=without or (),
        fast_math=fast_math or None,
        verify=verify,
        limits=limits,
    )


def prove(
    expression: Expression = None,
    file: File = None,
    assume: Assume = None,
    rules: Rules = None,
    check_rules: CheckRules = True,
    without: Without = None,
    fast_math: FastMath = False,
    verify: Verify = False,
) -> None:
    """Print true if a condition holds for all values, false if for none, and otherwise unknown."""
    _answer(_reasoner(assume, rules, check_rules, without, fast_math, verify), expression, file, True)


def simplify(
    expression: Expression = None,
    file: File = None,
    assume: Assume = None,
    rules: Rules = None,
    check_rules: CheckRules = True,
    without: Without = None,
    fast_math: FastMath = False,
    verify: Verify = False,
) -> None:
    """Print the cheapest equal expression."""
    _answer(_reasoner(assume, rules, check_rules, without, fast_math, verify), expression, file, False)


def explain(
    expression: Annotated[str, typer.Argument(metavar="EXPR")],
    assume: Assume = None,
    rules: Rules = None,
    check_rules: CheckRules = True,
    without: Without = None,
    fast_math: FastMath = False,
    as_json: AsJson = False,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the derivation as a page too.")] = None,
) -> None:
    """Print the result of proving or simplifying, the rules that it needs, and a derivation with each step checked."""
    if html:
        from ..experiments.files import require_separate, write_text
        from ..rules import library

        require_separate({"printing": "/dev/stdout", f"--html {html}": html}, [*(rules or ()), *library.files()])
    found = _reasoner(assume, rules, check_rules, without, fast_math).explain(expression)
    if html:
        write_text(html, found.to_html())
    typer.echo(json.dumps(found.to_json(), indent=2) if as_json else found)
    if found.unsoundness:
        raise typer.Exit(1)


def why(
    rule: Annotated[str, typer.Argument(metavar="RULE", help="The name of a built-in or an added rule.")],
    expression: Annotated[str, typer.Argument(metavar="EXPR")],
    assume: Assume = None,
    rules: Rules = None,
    check_rules: CheckRules = True,
    without: Without = None,
    fast_math: FastMath = False,
    max_iterations: Annotated[int | None, typer.Option(metavar="N", min=1, help="Rounds of rewriting.")] = None,
    max_nodes: Annotated[int | None, typer.Option(metavar="N", min=1, help="No round begins past so many.")] = None,
    as_json: AsJson = False,
) -> None:
    """Say whether a rule has an effect on proving or simplifying an expression, and if not, why."""
    from ..reasoning import Limits

    limits = Limits(rounds=max_iterations, most_enodes=max_nodes)
    found = _reasoner(assume, rules, check_rules, without, fast_math, limits=limits).why(rule, expression)
    typer.echo(json.dumps(found.to_json(), indent=2) if as_json else found)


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


def _answer(reasoner: Reasoner, expression: Expression, file: File, is_condition: bool) -> None:
    from ..ir.nodes import Expr
    from ..reasoning import as_answer, holds_expression

    if (expression is None) == (file is None):
        raise HalideError("give either an expression, in quotes, or --file")
    answers, questions = [""], {}
    if file is None:
        questions[0] = reasoner.question(expression or "", is_condition=is_condition)
    else:
        # Line n of the output answers line n of the input, so a blank line or a comment gets a blank line.
        lines = [line.decode("utf-8-sig", "replace") for line in file.read().splitlines()]
        answers *= len(lines)
        for index, line in enumerate(lines):
            try:
                if holds_expression(line):
                    questions[index] = reasoner.question(
                        line, is_condition=is_condition, file=file.name, line=index + 1
                    )
            except HalideError as error:
                typer.echo(f"error: {error}", err=True)
                answers[index] = "error"
    failed = "error" in answers
    for index, found in zip(questions, reasoner.outcomes(questions.values(), is_condition=is_condition), strict=True):
        if isinstance(found, Expr | None):
            answers[index] = as_answer(found, is_condition)
            continue
        answers[index], failed = "unsound" if file else str(found), True
        if file:
            typer.echo(f"{file.name}:{index + 1}: {found}", err=True)
    typer.echo("".join(f"{answer}\n" for answer in answers), nl=False)
    if reasoner.verification:
        typer.echo(reasoner.verification, err=file is not None)
    if failed:
        raise typer.Exit(1)
