"""A question as a program that egglog runs by itself, with the analyses as they are written."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ..ir.printer import to_text
from ..rules.library import ANALYSES
from ..rules.model import Rule
from .encoding import Terms
from .program import analysis_commands
from .rule_compiler import compile_instance
from .rulebook import Rulebook
from .saturation import ALL_ANALYSES, CASE_ANALYSES
from .schema import COLUMNS, table_facts
from .sexpressions import Expression, read, write

_RUNNING = (
    *ALL_ANALYSES,
    *CASE_ANALYSES,
    "claims",
    "spelling",
    "pruning",
)  # the others answer the compiler's passes
_APART = ("terms", "spelling", "pruning", "claims", "cases", "products")  # the others run together
_SETTLE = "(repeat 2000 (repeat 2000 (run outweighed) (run terms) (run analysing)) (run spelling))"


def standalone_program(
    book: Rulebook, terms: Terms, root: int, phases: Sequence[tuple[Collection[Rule], int]], *, has_goal: bool
) -> str:
    """It runs each phase's rules for that many iterations, and prints the smallest term equal to `root`."""
    return "\n".join([*_analyses(book), *table_facts(), *_input(terms), *_rewriting(book, terms, phases, has_goal),
                      f"(extract (Input {root}))", ""])  # fmt: skip


def _analyses(book: Rulebook) -> Iterator[str]:
    yield from (f"(ruleset {name})" for name in ("analysing", *_APART))
    for analysis in ANALYSES:
        yield f"\n;; ---- {analysis}"
        for command in analysis_commands(analysis):
            if command[0] == "constructor" and command[1] not in (*COLUMNS, "Skip") and command[3] == "Node":
                yield write([*command[:4], ":cost", "1000000"])
            elif command[0] != "rule":
                yield write(command)
            elif analysis in _RUNNING and not {analysis, *_names(command)} & book.without:
                ruleset = analysis if analysis in _APART else "analysing"
                yield write(command if ":ruleset" in command else [*command, ":ruleset", ruleset])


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


def _rewriting(
    book: Rulebook, terms: Terms, phases: Sequence[tuple[Collection[Rule], int]], has_goal: bool
) -> Iterator[str]:
    rules = book.applicable(frozenset(terms.operations))
    schedule = ["(repeat 2000 (run terms))", "(repeat 2000 (run claims))", _SETTLE]
    for phase, (chosen, iterations) in enumerate(phases, 1):
        yield f"\n;; ---- Phase {phase}\n(ruleset ask-{phase})\n(ruleset rewrite-{phase})"
        for number, (entry, rule) in enumerate(rules.items()):
            if rule in chosen:
                yield f";; {' '.join(f'{rule.name}: {rule.text}'.split())}"
                for text in compile_instance(entry.instance, phase, skips_linear=entry.is_builtin):
                    *command, label = read(text)[0]
                    yield write([*command, f'{label[:-1]}.{number}"'])
        asking = f"(run ask-{phase}) {_SETTLE}"
        schedule.append(f"(repeat {iterations} {asking} (run pruning) (run rewrite-{phase}) {_SETTLE})")
    if has_goal:
        deduce = "(repeat 2000 (run terms) (run analysing) (run cases) (run products))"
        schedule += [deduce, f"(repeat 48 (run compare-cases) (run choose-case) {deduce})", _SETTLE]
    yield "\n(run-schedule\n  " + "\n  ".join(schedule) + ")"
