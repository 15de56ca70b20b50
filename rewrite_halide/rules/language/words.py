"""The words that a rule has beyond those of the IR's text, and where each may stand."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping

from ...interpreter import ON_WHOLE_NUMBERS
from ...ir.limits import MAX_RULE_DEPTH
from ...ir.nodes import CallKind
from ...ir.text.inference import SIGNATURES
from ...ir.text.terms import BOUND, CALL, LOAD, NUMBER, REDUCE, VARIABLE, Term, is_bare_number, require_depth
from ...ir.text.tokens import Tokens, type_named
from ...ir.types import I32, SCALAR_TYPES, Type
from .model import CONSTANT_WILDCARD

# The heads that terms get here. A vector form is known by its name in angle brackets.
TO_VARIABLE, MENTION, QUERY, LANES, END_OF = "<to variable>", "<mention>", "<query>", "<lanes>", "<end>"
RAMP, BROADCAST, SLICE, INTERLEAVE, SHUFFLE = "<ramp>", "<broadcast>", "<slice>", "<interleave>", "<shuffle>"
FUNCTION = "<function>"  # a wildcard with arguments
VECTOR_HEADS = (RAMP, BROADCAST, SLICE, INTERLEAVE, SHUFFLE)

_OF_A_NAME = {
    "lanes": LANES,
    "lo": END_OF,
    "hi": END_OF,
    **dict.fromkeys(("bits", "lowest", "highest", "signed", "is_float"), QUERY),
}
_OPERANDS = {RAMP: (2, 1), BROADCAST: (1, 1), SLICE: (1, 3)}  # the values, and then the counts and lane numbers
_AS_THEY_ARE = {*SIGNATURES, NUMBER, VARIABLE, REDUCE, BOUND} - {"broadcast", "ramp", "shuffle", "cast", "reinterpret"}
TRUTHS_OF_TYPES = ("signed", "is_float")
RESERVED = frozenset({*_OF_A_NAME, "broadcast", "slice", "interleave"})


class NoSuchLimit(Exception):
    """The `lowest` or `highest` of a float type. Its arguments are the cause and the place."""


def with_rule_words(tokens: Tokens, terms: list[Term], operators: Collection[str], is_law: bool) -> list[Term]:
    """The terms, with the calls that the rule language knows given heads of their own. A law's others are wildcards."""
    known: list[Term] = []
    for term in terms:
        if term.head in _AS_THEY_ARE and not term.stated and term.depth <= MAX_RULE_DEPTH:
            known.append(term)
            continue
        require_depth(tokens, term.depth, term.at, MAX_RULE_DEPTH)
        if term.head == "broadcast":
            known.append(count := Term(NUMBER, (), term.at, term.value))
            term.head, term.args = BROADCAST, (*term.args, count)
        elif term.head == "ramp":
            term.head = RAMP
        elif term.head == "shuffle":
            _read_shuffle(tokens, term, known)
        elif term.head == CALL:
            _read_call(tokens, term, known, operators, is_law)
        elif term.head == LOAD and term.args[1:]:
            raise tokens.error("a rule matches only loads that have no predicate", term.at)
        elif term.head not in _AS_THEY_ARE and term.head not in (LOAD, "cast", "reinterpret"):
            raise tokens.error("a rule is made of wildcards, numbers, operators and loads only", term.at)
        if term.head in _OPERANDS and len(term.args) != (arity := sum(_OPERANDS[term.head])):
            raise tokens.error(f"{term.head[1:-1]} takes {arity} operands, not {len(term.args)}", term.at)
        stated = term.value if term.head in ("cast", "reinterpret") else term.stated
        if stated and (stated.element if term.head == VARIABLE else stated) not in SCALAR_TYPES:
            raise tokens.error(f"only a wildcard can be given the type {stated}; write a broadcast as x4(a)", term.at)
        known.append(term)
    return known


def _read_shuffle(tokens: Tokens, term: Term, known: list[Term]) -> None:
    picks: list[int] = []
    while term.args[1:] and is_bare_number(last := term.args[-1]) and last.usual is I32 and last.value >= 0:
        picks.insert(0, known.pop().value)
        term.args = term.args[:-1]
    if not picks:
        raise tokens.error("shuffle ends in plain lane numbers; slice(v, first, stride, n) takes wildcards", term.at)
    term.head, term.value = SHUFFLE, tuple(picks)


def _read_call(tokens: Tokens, term: Term, known: list[Term], operators: Collection[str], is_law: bool) -> None:
    name, kind, element = term.value
    is_letter = len(name) == 1 and "A" <= name <= "Z"
    is_wildcard = is_law and bool(term.args) and not (is_letter or name in operators or name in RESERVED)
    if kind is not CallKind.FUNC or element or (term.stated and not is_wildcard):
        raise tokens.error(f"there is no function called {name}", term.at)
    if is_wildcard:
        term.head, term.value = FUNCTION, name
    elif name in operators:
        term.head, term.value = MENTION, name
    elif name in _OF_A_NAME:
        if [arg.head for arg in term.args] != [VARIABLE]:
            raise tokens.error(f"{name} takes one name, as in {name}(x)", term.at)
        term.head, term.value, term.args = _OF_A_NAME[name], (name, known.pop().value), ()
    elif name in RESERVED:
        term.head = f"<{name}>"
        if name == "interleave" and len(term.args) < 2:
            raise tokens.error("interleave takes two or more vectors", term.at)
    elif is_letter:
        if len(term.args) != 1:
            raise tokens.error(f"{name} is a cast, so it takes 1 operand, not {len(term.args)}", term.at)
        term.head, term.value = TO_VARIABLE, name
    else:
        raise tokens.error(f"there is no function called {name}", term.at)


def counts_in(term: Term) -> tuple[Term, ...]:
    """The operands of a vector form that are lane counts or lane numbers."""
    return term.args[_OPERANDS[term.head][0] :] if term.head in _OPERANDS else ()


def check_names(tokens: Tokens, pattern: list[Term], rest: list[Term], place: str) -> None:
    """That the pattern, which is `place`, can be matched, and binds all that the rest of the line uses."""
    error = tokens.error
    bound = {head: {term.value for term in pattern if term.head == head} for head in (VARIABLE, LOAD, FUNCTION)}
    letters = {term.value for term in pattern + rest if term.head == TO_VARIABLE}
    varying: dict[Term, Term] = {}  # a term, and a wildcard in it that need not be a constant
    stated: dict[str, Type] = {}
    for term in pattern + rest:
        if term.head == VARIABLE and not term.stated and term.value in bound[VARIABLE]:  # as most are
            if not CONSTANT_WILDCARD.fullmatch(term.value):
                varying[term] = term
            continue
        name = term.value[1] if term.head in (QUERY, LANES, END_OF) else term.value
        if term.head in (VARIABLE, LOAD, QUERY, LANES, END_OF):
            is_type = term.head == QUERY and (name in letters or type_named(name) in SCALAR_TYPES)
            is_type |= term.head == QUERY and name in bound[FUNCTION]
            if not (is_type or name in bound[LOAD if term.head == LOAD else VARIABLE]):
                raise error(f"{name} does not occur {place}, so nothing binds it", term.at)
            if term.head == LOAD and name in bound[VARIABLE]:
                raise error(f"{name} is a wildcard, so it cannot also be a buffer", term.at)
        if term.head in (LOAD, BOUND, FUNCTION) or (term.head == VARIABLE and not CONSTANT_WILDCARD.fullmatch(name)):
            varying[term] = term
        if term.head == VARIABLE and term.stated and stated.setdefault(name, term.stated) != term.stated:
            raise error(f"{name} is already {stated[name].short_name}", term.at)
        for arg in term.args:
            if arg in varying:
                wildcard = varying.setdefault(term, varying[arg])
                if term.head == "fold" or arg in counts_in(term):
                    subject, wildcard = "fold" if term.head == "fold" else "a count of lanes", varying[arg]
                    cause = f"{subject} needs constants (c0, c1, ...), but {wildcard.value} may be anything"
                    raise error(cause, wildcard.at)
    for term in (each for each in pattern if each.head in _OPERANDS or each.head in ("fold", LANES)):
        computed = [each for each in counts_in(term) if each.args] + [term] * (term.head in ("fold", LANES))
        if computed:
            word = tokens.words[computed[0].at]
            raise error(f"{word} computes a constant, so it cannot be matched {place}", computed[0].at)


def refuse(tokens: Tokens, terms: list[Term], heads: Collection[str], place: str) -> None:
    for term in terms:
        if term.head in heads:
            word = {LOAD: "a load", FUNCTION: f"the function wildcard {term.value}"}.get(term.head)
            word = word or tokens.words[term.at]
            raise tokens.error(f"{word} cannot stand in {place}", term.at)


def conjuncts(term: Term) -> list[Term]:
    return [part for arg in term.args for part in conjuncts(arg)] if term.head == "and" else [term]


def parts(term: Term) -> Iterator[Term]:
    """Operands come before their users."""
    for arg in term.args:
        yield from parts(arg)
    yield term


def is_about_types(condition: Term) -> bool:
    """Whether it is settled by the choice of types, as `bits(T) <= 16` is."""
    found = list(parts(condition))
    return all(map(_is_whole, found)) and any(term.head == QUERY for term in found)


def _is_whole(term: Term) -> bool:
    if term.head in ON_WHOLE_NUMBERS:
        return len(term.args) == SIGNATURES[term.head].arity
    return term.head == QUERY or (term.head == NUMBER and not term.usual.is_float)


def answer(term: Term, types: Mapping[str, Type]) -> int:
    """The value of a term that is about types. `types` has those of the wildcards and the type variables."""
    if term.head == NUMBER:
        return int(term.value)
    if term.head != QUERY:
        return int(ON_WHOLE_NUMBERS[term.head](*(answer(arg, types) for arg in term.args)))
    function, name = term.value
    type_ = types.get(name) or type_named(name)
    assert type_
    if type_.is_float and function in ("lowest", "highest"):
        raise NoSuchLimit(f"{function} is for integer types, but {name} is {type_.short_name}", term.at)
    return int(getattr(type_, "is_signed" if function == "signed" else function))
