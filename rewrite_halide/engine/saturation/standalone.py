"""A question as a program that egglog runs by itself, with the analyses as they are written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import chain, groupby
from typing import Any

from ...ir.printer import to_text
from ...rules.language import Rule
from ...rules.library import ANALYSES
from ..egglog import Expression, write
from ..encoding import COLUMNS, Terms, compile_instance, table_facts
from .books import Rulebook
from .folding import folded
from .program import PART_OF, analysis_commands
from .runs import ALL_ANALYSES, CASE_ANALYSES, Limits
from .supplements import supply

# The other analyses answer the compiler's passes.
_RUNNING = (*ALL_ANALYSES, *CASE_ANALYSES, "claims", "spelling", "pruning", *PART_OF)
_APART = ("terms", "spelling", "pruning", "claims", "cases", "products")  # the others run together
_SETTLE = "(saturate (saturate (run outweighed) (run terms) (run analysing)) (run spelling))"


def standalone_program(
    book: Rulebook,
    terms: Terms,
    root: int,
    goal: str | None,
    iterations: Sequence[Set[Rule]],
    unfolded: Iterable[tuple[Any, ...]],
    *,
    by_cases: bool,
) -> str:
    """It applies each iteration's rules, checks that `root` equals `goal`, and prints the smallest equal term."""
    checks = [] if goal is None else [f"(check (= (Input {root}) {goal}))"]
    parts = (
        _analyses(book),
        table_facts(),
        _supplements(book, terms),
        _input(terms),
        _folds(unfolded),
        _rewriting(book, terms, iterations, by_cases),
        checks,
    )
    return "\n".join([*chain(*parts), f"(extract (Input {root}))", ""])


def _analyses(book: Rulebook) -> Iterator[str]:
    yield from (f"(ruleset {name})" for name in ("analysing", *_APART))
    for analysis in ANALYSES:
        yield f"\n;; ---- {analysis}"
        for command in analysis_commands(analysis):
            if command[0] == "constructor" and command[1] not in (*COLUMNS, "Skip") and command[3] == "Node":
                yield write([*command[:4], ":cost", "1000000"])
            elif command[0] != "rule":
                yield write(command)
            elif analysis in _RUNNING and not {analysis, *_names(command)} & book.lacking:
                ruleset = PART_OF.get(analysis, analysis if analysis in _APART else "analysing")
                yield write(command if ":ruleset" in command else [*command, ":ruleset", ruleset])


def _supplements(book: Rulebook, terms: Terms) -> Iterator[str]:
    yield "\n;; ---- The parts of the analyses that only some terms need"
    for group, commands, *_ in supply(book, terms).supplements:
        analysis = (group or "").partition("-")[0]
        ruleset = analysis if analysis in _APART else "analysing"
        yield from (f"{command[:-1]} :ruleset {ruleset})" if group else command for command in commands)


def _names(rule: Expression) -> list[str]:
    return [word.strip('"') for word in rule[3:] if word.startswith('"')]


def _input(terms: Terms) -> Iterator[str]:
    yield "\n;; ---- The input. A variable, or what a node holds besides its operands, is known by a number."
    for node, number in terms.fields.items():
        yield f";; {number}: {' '.join(to_text(node).split())}"
    lists: dict[int, str] = {}
    for index, (kind, context, type_, operator, number, operands) in enumerate(terms.rows):
        inputs = [lists.get(operand, f"(Input {operand})") for operand in operands]
        if kind in ("Nil", "Cons"):
            lists[index] = write([kind, *inputs])
        elif kind == "mark":
            yield f'(mark "{operator}" {inputs[0]} {number})'
        elif kind == "rank":
            yield f"(set (leaf-rank {inputs[0]}) {number})"
        elif kind == "Skip":
            yield f"(union (Input {index}) (Skip {context}))"
        else:
            field = {"o": [f'"{operator}"'], "n": [str(number)]}.get(COLUMNS[kind][0], [])
            yield write(["union", ["Input", str(index)], [kind, str(context), f'"{type_}"', *field, *inputs]])


def _folds(unfolded: Iterable[tuple[Any, ...]]) -> Iterator[str]:
    yield "\n;; ---- The operations on constants that this run met and that egglog has no primitive for."
    for row in unfolded:
        if answer := folded(*row[:-1]):
            yield "(rewrite {} {} :ruleset analysing)".format(*answer)


def _rewriting(book: Rulebook, terms: Terms, iterations: Sequence[Set[Rule]], by_cases: bool) -> Iterator[str]:
    yield "\n;; ---- The rules. One with a guard to prove first asks the analyses, and then rewrites."
    used: dict[int, Rule] = {}
    for entry, rule in book.applicable(frozenset(terms.operations)).items():
        if any(rule in chosen for chosen in iterations):
            used[number := len(used)] = rule
            yield f";; {' '.join(f'{rule.name}: {rule.text}'.split())}"
            yield f"(ruleset ask-{number}) (ruleset rewrite-{number})"
            yield from compile_instance(entry.instance, number, skips_linear=entry.is_nonlinear)

    yield "\n;; ---- The schedule. A stage is a row of iterations with the same rules.\n(ruleset nothing)"
    schedule = ["(saturate (run terms))", "(saturate (run claims))", _SETTLE]
    for stage, (chosen, row) in enumerate(groupby(iterations), 1):
        for kind in ("ask", "rewrite"):
            members = [f"{kind}-{number}" for number, rule in used.items() if rule in chosen]
            yield write(["unstable-combined-ruleset", f"stage-{stage}-{kind}", "nothing", *members])
        asking, rewriting = (f"(run pruning) (run stage-{stage}-{kind}) {_SETTLE}" for kind in ("ask", "rewrite"))
        schedule.append(f"(repeat {len(list(row))}\n    {asking}\n    {rewriting})")
    if by_cases:
        deduce = "(saturate (run terms) (run analysing) (run cases) (run products))"
        schedule += [deduce, f"(repeat {Limits.splits} (run compare-cases) (run choose-case) {deduce})", _SETTLE]
    yield "(run-schedule\n  " + "\n  ".join(schedule) + ")"
