"""Where the variables of a law's reductions, and its function wildcards, may stand."""

from __future__ import annotations

from ...ir.text.terms import BOUND, LOAD, REDUCE, VARIABLE, Term
from ...ir.text.tokens import Tokens
from .model import CONSTANT_WILDCARD
from .words import FUNCTION, parts


def check_variables(tokens: Tokens, sides: list[Term], guard: list[Term]) -> None:
    """That a name which some reduction binds has no other use in the line."""
    reductions = [term for term in sides if term.head == REDUCE]
    for term in reductions:
        name = term.value[1]
        if CONSTANT_WILDCARD.fullmatch(name):
            raise tokens.error(f"{name} is a constant wildcard, so it cannot be the variable of a reduction", term.at)
        for inner in parts(term.args[2]):
            if inner.head == REDUCE and inner.value[1] == name:
                raise tokens.error(f"{name} is already the variable of a reduction around this one", inner.at)
    names = {term.value[1] for term in reductions}
    for terms, place in ((sides, "outside that reduction's body"), (guard, "in a guard")):
        for term in terms:
            if term.head in (VARIABLE, LOAD, FUNCTION) and term.value in names:
                use = f"be used {place}" if term.head == VARIABLE else "also be a buffer or a function"
                raise tokens.error(f"{term.value} is the variable of a reduction, so it cannot {use}", term.at)


def check_functions(tokens: Tokens, pattern: list[Term], rest: list[Term], place: str) -> None:
    """That the pattern, which is `place`, binds each function wildcard, and that all its uses are alike."""
    uses = [term for term in pattern + rest if term.head == FUNCTION]
    matched = {term.value for term in pattern if term.head == FUNCTION and any(p.head == BOUND for p in parts(term))}
    first: dict[str, Term] = {}
    for term in uses:
        name, count = term.value, len(first.setdefault(term.value, term).args)
        if name not in matched:
            cause = f"there is no function called {name}, and no {name} of a reduction's variable {place} binds it"
            raise tokens.error(cause, term.at)
        if len(term.args) != count:
            cause = f"{name} has {count} argument{'s' * (count > 1)} elsewhere in this rule, but {len(term.args)} here"
            raise tokens.error(cause, term.at)
    for term in pattern + rest:
        if term.head in (VARIABLE, LOAD) and term.value in first:
            raise tokens.error(f"{term.value} is a function wildcard, so it needs its arguments here too", term.at)
