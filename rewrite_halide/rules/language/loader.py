"""Reads the rule language."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath

from ...ir.errors import HalideError
from ...ir.limits import MAX_RULE_DEPTH, MAX_RULE_WORDS
from ...ir.nodes import TRUE
from ...ir.text.inference import SIGNATURES
from ...ir.text.terms import CALL, NUMBER, VARIABLE, Term, read_terms, require_depth
from ...ir.text.tokens import END, MARKS, Tokens, type_named
from ...ir.types import FLOAT_TYPES, I32, INTEGER_TYPES, SCALAR_TYPES, Type
from .egg import egg_rule_lines, is_egg
from .model import CONSTANT_WILDCARD, Instance, Rule
from .wildcard_types import WildcardTypes

__all__ = ["load_rules", "parse_rules"]

_CLASSES = {
    "int": INTEGER_TYPES,
    "index": tuple(type_ for type_ in INTEGER_TYPES if type_.is_index),
    "wrapping": tuple(type_ for type_ in INTEGER_TYPES if not type_.is_index),
    "float": FLOAT_TYPES,
    "real": FLOAT_TYPES,
}
_NAME = re.compile(r"\s*([\w.-]+)\s*:")
_ALLOWED = {*SIGNATURES, NUMBER, VARIABLE} - {"ramp", "broadcast", "shuffle"}

# One word of a `for` list: its place, its types, and whether it is `real`.
_Claim = tuple[int, tuple[Type, ...], bool]


def load_rules(path: str | os.PathLike[str]) -> list[Rule]:
    """The rules of a file, in order. Raises HalideError at the first mistake."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise HalideError(f"cannot read {path}: {error.strerror}") from None
    return parse_rules(text, os.fspath(path))


def parse_rules(text: str, file: str = "<rules>") -> list[Rule]:
    """The rules of a text, in order. `file` names it in errors, and its stem names the rule set."""
    rules: dict[str, Rule] = {}
    rule_set = PurePath(file).stem
    text = re.sub(r"\r\n?", "\n", re.sub(f"[{MARKS}]", "", text))
    for number, line in egg_rule_lines(text, file) if is_egg(text) else enumerate(text.split("\n"), 1):
        if line.lstrip().startswith(("rewrite", "//")):  # C++, which has comments of its own
            line = line if _NAME.match(line) else line.partition("//")[0]
        tokens = Tokens(line, file, number, MAX_RULE_WORDS)
        if tokens.next != END:
            rule = _RuleReader(tokens).read(rule_set)
            if rule.name in rules:
                raise tokens.error(f"line {rules[rule.name].line} already has a rule called {rule.name}", 0)
            rules[rule.name] = rule
    return list(rules.values())


@dataclass
class _LazyInstances:
    typed: WildcardTypes
    roots: list[Term]  # the left side, the right side, and any guard
    both_ways: bool
    is_real: dict[Type | None, bool]
    built: dict[Type | None, tuple[Instance, ...]] = field(default_factory=dict)

    def __call__(self, type_: Type | None) -> tuple[Instance, ...]:
        if type_ in self.is_real and type_ not in self.built:
            left, right, guard = [*self.typed.expressions(type_, self.roots), TRUE][:3]
            directions = [(left, right), (right, left)][: 1 + self.both_ways]
            self.built[type_] = tuple(Instance(type_, *sides, guard, self.is_real[type_]) for sides in directions)
        return self.built.get(type_, ())

    def __reduce__(self) -> tuple[object, ...]:
        """A rule goes to another process as its text."""
        return _read_again, (self.typed.tokens.text,)


@lru_cache(maxsize=4096)
def _read_again(line: str) -> object:
    return parse_rules(line)[0].instances_at


def _without_halide_predicates(guard: list[Term]) -> list[Term]:
    """`can_prove(e, this)` is `e`. A rule that overflows doesn't fire, so `overflows(e)` is `e != e`."""
    unused: list[Term] = []
    proved: dict[Term, Term] = {}
    for term in guard:
        term.args = tuple(proved.get(arg, arg) for arg in term.args)
        name = term.value[0] if term.head == CALL and term.args else None
        if name == "can_prove" and [arg.value for arg in term.args[1:]] in ([], ["this"]):
            unused += (term, *term.args[1:])
            proved[term] = term.args[0]
        elif name == "overflows" and len(term.args) == 1:
            term.head, term.args = "ne", term.args * 2
    return [term for term in guard if term not in unused]


class _RuleReader:
    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.guard: list[Term] = []
        self.claims: list[_Claim] = []

    def read(self, rule_set: str) -> Rule:
        tokens = self.tokens
        named = _NAME.match(tokens.text)
        if named:
            tokens.at = next(at for at, word in enumerate(tokens.words) if word[0] == ":") + 1
        in_halide_spelling = tokens.accept("rewrite")
        if not named and not in_halide_spelling:
            raise tokens.error("a rule starts with its name and a colon, as in `add_zero: x + 0 => x`")
        lhs, arrow, rhs = self._halide_spelling() if in_halide_spelling else self._sides()
        self._clauses()
        both_ways = tokens.words[arrow] == "<=>"
        self._check_shape(lhs, rhs, "left")
        if both_ways:
            self._check_shape(rhs, lhs, "right")
        if not lhs[-1].args and not (both_ways and rhs[-1].args):
            what = "wildcard would match everything" if lhs[-1].head == VARIABLE else "number is not a pattern"
            raise tokens.error(f"a bare {what}: the left side needs an operator", lhs[-1].at)

        typed = WildcardTypes(tokens, lhs, rhs, self.guard, arrow)
        if in_halide_spelling and typed.is_open and not self.claims:
            self.claims = [(0, (I32,), False)]
        is_real = self._choose_types(typed)
        roots = [terms[-1] for terms in (lhs, rhs, self.guard) if terms]

        instances_at = _LazyInstances(typed, roots, both_ways, is_real)
        name = named[1] if named else f"{rule_set}:{tokens.first_line}"
        text = re.sub(r"(`[^`]*`)|#.*", r"\1", tokens.text[named.end() if named else 0 :]).strip()
        listed = dict.fromkeys(type_ for _, types, _ in self.claims for type_ in types if typed.is_open)
        unfit = tuple(type_ for type_ in listed if type_ not in is_real)
        return Rule(name, rule_set, text, tokens.file, tokens.first_line, tuple(is_real), instances_at, unfit)

    def _sides(self) -> tuple[list[Term], int, list[Term]]:
        lhs = read_terms(self.tokens)
        arrow = self.tokens.at
        if not (self.tokens.accept("=>") or self.tokens.accept("<=>")):
            raise self.tokens.unexpected("an operator, '=>' or '<=>'")
        return lhs, arrow, read_terms(self.tokens)

    def _halide_spelling(self) -> tuple[list[Term], int, list[Term]]:
        tokens = self.tokens
        tokens.expect("(")
        lhs = read_terms(tokens)
        comma = tokens.at
        tokens.expect(",")
        rhs = read_terms(tokens)
        if tokens.accept(","):
            self.guard = _without_halide_predicates(read_terms(tokens))
        tokens.expect(")")
        tokens.at += tokens.next in ("||", ";", ",")  # what joins such rules in C++
        return lhs, comma, rhs

    def _clauses(self) -> None:
        tokens = self.tokens
        while tokens.next != END:
            if not self.guard and tokens.accept("if"):
                self.guard = read_terms(tokens)
            elif not self.claims and tokens.accept("for"):
                self.claims.append(self._claim())
                while tokens.accept(",") or tokens.next in _CLASSES or type_named(tokens.next):
                    self.claims.append(self._claim())
            else:
                raise tokens.unexpected("the end of the rule" if self.claims else "an operator, 'if' or 'for'")

    def _claim(self) -> _Claim:
        word, at = self.tokens.next, self.tokens.at
        single = type_named(word)
        if word not in _CLASSES and single not in SCALAR_TYPES:
            raise self.tokens.unexpected(f"a type (i8 to u64, f32, f64, bool) or a class ({', '.join(_CLASSES)})")
        self.tokens.at += 1
        return at, (single,) if single else _CLASSES[word], word == "real"

    def _check_shape(self, pattern: list[Term], result: list[Term], side: str) -> None:
        error = self.tokens.error
        bound = {term.value for term in pattern if term.head == VARIABLE}
        varying: dict[Term, Term] = {}  # a term, and a wildcard in it that need not be a constant
        for term in pattern + result + self.guard:
            stated = term.value if term.head in ("cast", "reinterpret") else term.stated
            require_depth(self.tokens, term.depth, term.at, MAX_RULE_DEPTH)
            if term.head == CALL:
                raise error(f"there is no function called {term.value[0]}", term.at)
            if term.head not in _ALLOWED or (stated and stated not in SCALAR_TYPES):
                raise error("a rule is made of wildcards, numbers and scalar operators only", term.at)
            if term.head == VARIABLE:
                if term.value not in bound:
                    raise error(f"{term.value} does not occur on the {side} side, so nothing binds it", term.at)
                if not CONSTANT_WILDCARD.fullmatch(term.value):
                    varying[term] = term
            for arg in term.args:
                if arg in varying:
                    varying[term] = wildcard = varying[arg]
                    if term.head == "fold":
                        raise error(
                            f"fold needs constants (c0, c1, ...), but {wildcard.value} may be anything", wildcard.at
                        )
        stated_types: dict[str, Type] = {}
        for term in pattern + result + self.guard:
            if (
                term.head == VARIABLE
                and term.stated
                and stated_types.setdefault(term.value, term.stated) != term.stated
            ):
                raise error(f"{term.value} is already {stated_types[term.value].short_name}", term.at)
        for term in pattern:
            if term.head == "fold":
                raise error(f"fold computes a constant, so it cannot be matched on the {side} side", term.at)

    def _choose_types(self, typed: WildcardTypes) -> dict[Type | None, bool]:
        """The rule's types, and for each whether only `real` claims it."""
        if not typed.is_open:
            return self._confirm_fixed_types(typed)
        is_real: dict[Type | None, bool] = {}
        for at, types, real in self.claims or [(0, SCALAR_TYPES, False)]:
            objections = {type_: typed.objection(type_) for type_ in types}
            fitting = [type_ for type_, objection in objections.items() if objection is None]
            if not fitting:
                example = I32 if I32 in types else types[0]
                cause, place = objections[example] or ("", at)
                scope = f"for {self.tokens.words[at]}" if at else "for any type"
                raise self.tokens.error(f"{cause}, so the rule does not fit {scope}", place)
            is_real |= {type_: real and is_real.get(type_, True) for type_ in fitting}
        return is_real

    def _confirm_fixed_types(self, typed: WildcardTypes) -> dict[Type | None, bool]:
        """With no wildcard left open, a `for` list can only repeat what the rule already says."""
        if objection := typed.objection(None):
            raise self.tokens.error(*objection)
        fixed = typed.fixed_types()
        for at, types, _ in self.claims:
            if fixed.isdisjoint(types):
                found = ", ".join(sorted(type_.short_name for type_ in fixed)) or "none"
                cause = f"no wildcard can be {self.tokens.words[at]}: the rule fixes their types ({found})"
                raise self.tokens.error(cause, at)
        return {None: any(real for _, _, real in self.claims)}
