"""Finds the types of a line's wildcards, and at which types the line makes sense."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from ...ir import build
from ...ir.nodes import TRUE, Call, CallKind, Const, Expr, Load, Shuffle, Variable
from ...ir.text.inference import SIGNATURES, Inference, Slot, Unknown, magnitude_type, merge, misfit, resolve
from ...ir.text.terms import LOAD, NUMBER, REDUCE, VARIABLE, Term, fits
from ...ir.text.tokens import Tokens
from ...ir.traversal import replace
from ...ir.types import BOOL, I32, Type
from .model import CONSTANT_WILDCARD, Choices, Meaning
from .words import (
    FUNCTION,
    LANES,
    MENTION,
    QUERY,
    SHUFFLE,
    TO_VARIABLE,
    TRUTHS_OF_TYPES,
    VECTOR_HEADS,
    answer,
    counts_in,
)

TypeOf = Callable[[Slot], Type]
Objection = tuple[str, int]  # a cause, and the word that it is about
Overloads = Mapping[Type | None, Meaning]  # of one operator, by the type that its line leaves open


class Typing(NamedTuple):
    """One choice of types for a line."""

    open: Type | None
    choices: Choices = ()


class _Derived(NamedTuple):
    """A type that follows from another, as that of `abs(x)` does from that of `x`."""

    term: Term
    source: Slot
    result: Slot
    derive: Callable[[Type], Type | None]


class WildcardTypes(Inference):
    """Nothing is converted in a rule: a wildcard or a number takes the type of whatever stands beside it.

    The `sides` have one type, and the `conditions` are bool. `arrow` is the word between the sides.
    """

    def __init__(
        self,
        tokens: Tokens,
        terms: list[Term],
        sides: Sequence[Term],
        conditions: Sequence[Term],
        arrow: int,
        operators: Callable[[str], Overloads],
    ) -> None:
        super().__init__(tokens, {})
        self.terms, self._operators = terms, operators
        self._derived: list[_Derived] = []
        self._keys: dict[Term, Slot] = {}  # which overload each mention of an operator is
        self.letters: dict[str, Slot] = {}
        self.infer(terms)
        for condition in conditions:
            self.require_bool(condition)
        left, right = resolve(self.slots[sides[0]]), resolve(self.slots[sides[-1]])
        if isinstance(left, Type) and isinstance(right, Type) and left != right:
            raise tokens.error(f"the left side is {left.short_name}, but the right side is {right.short_name}", arrow)
        result = self.agree(sides[0], [left, right])
        if isinstance(result, Unknown):
            result.has_variable = True  # as open as a wildcard, even where it is only numbers
        self._settle_indices(result)
        self.result = resolve(result)
        self.slots = {term: resolve(slot) for term, slot in self.slots.items()}
        self.operand_slots = {term: resolve(slot) for term, slot in self.operand_slots.items()}
        self.letters = {letter: resolve(slot) for letter, slot in sorted(self.letters.items())}
        self._derived = [d._replace(source=resolve(d.source), result=resolve(d.result)) for d in self._derived]
        self._follows = {d.result for d in self._derived if isinstance(d.result, Unknown) and d.result is not d.source}
        closed = self._follows.union(self.letters.values())
        self.is_open = any(
            isinstance(slot, Unknown) and slot.has_variable and slot not in closed
            for slot in (*self.slots.values(), *map(resolve, self._keys.values()))
        )
        self._wildcards = {term.value: self.slots[term] for term in terms if term.head in (VARIABLE, FUNCTION)}

    def _settle_indices(self, result: Slot) -> None:
        """An index is int32 unless it is stated. So is a count of lanes, unless it meets an open wildcard."""
        for term in self.terms:
            if term.head == LOAD and isinstance(index := resolve(self.slots[term.args[0]]), Unknown):
                index.same_as = index.same_as if index in map(resolve, self.letters.values()) else I32
        if not (counts := [count for term in self.terms if term.head in VECTOR_HEADS for count in counts_in(term)]):
            return
        values = (t for t in self.terms if t.head == LOAD or (t.head == VARIABLE and not _is_constant(t)))
        taken = {resolve(slot) for slot in (result, *self.letters.values(), *map(self.slots.__getitem__, values))}
        for count in counts:
            if isinstance(slot := resolve(self.slots[count]), Unknown) and slot not in taken:
                slot.same_as = I32

    def agree(self, term: Term, operands: list[Slot]) -> Slot:
        known = [slot for slot in operands if not isinstance(slot, Unknown)]
        unknowns = [slot for slot in operands if isinstance(slot, Unknown)]
        if not known:
            return merge(unknowns, term.head)
        for other in known[1:]:
            if other != known[0]:
                raise self.mismatch(term, known[0], other)
        for unknown in unknowns:
            unknown.same_as = known[0]
        return known[0]

    def magnitude(self, term: Term, operand: Slot) -> Slot:
        if not isinstance(operand, Unknown):
            return magnitude_type(operand)
        self._derived.append(_Derived(term, operand, Unknown(), magnitude_type))
        return self._derived[-1].result

    def _infer_other(self, term: Term) -> Slot:
        head = term.head
        if head == TO_VARIABLE:
            return self.letters.setdefault(term.value, Unknown())
        if head == QUERY:
            return BOOL if term.value[0] in TRUTHS_OF_TYPES else Unknown()
        if head == LANES:
            return I32
        if head == MENTION:
            return self._infer_mention(term)
        if head in VECTOR_HEADS:
            values = term.args[: len(term.args) - len(counts_in(term))]
            return self.agree(term, [resolve(self.slots[arg]) for arg in values])
        if head == REDUCE:
            self._require_int32(term.args[:2], "the min and the extent of a reduction are")
            return self.slots[term.args[2]]
        if head == FUNCTION:
            self._require_int32(term.args, f"there is no function called {term.value}, and a wildcard's arguments are")
        if head in (LOAD, FUNCTION):
            element = self.variables.setdefault(f"{term.value}[]", Unknown(I32, True))
            return self.agree(term, [resolve(element), *filter(None, [term.stated])])
        return super()._infer_other(term)

    def _require_int32(self, terms: Sequence[Term], subject: str) -> None:
        for term in terms:
            if isinstance(slot := resolve(self.slots[term]), Unknown):
                slot.same_as = I32
            elif slot != I32:
                raise self.tokens.error(f"{subject} i32, but this is {slot.short_name}", term.at)

    def _infer_mention(self, term: Term) -> Slot:
        overloads = self._operators(term.value)
        signatures = {key: [each.type for each in (*m.parameters, m.value)] for key, m in overloads.items()}
        arity = len(next(iter(signatures.values()))) - 1
        if len(term.args) != arity:
            raise self.tokens.error(f"{term.value} takes {arity} operands, not {len(term.args)}", term.at)
        key = self._keys[term] = Unknown()
        slots = [*(self.slots[arg] for arg in term.args), Unknown()]
        for position, slot in enumerate(slots):
            types = {each: signature[position] for each, signature in signatures.items()}
            if len(set(types.values())) == 1:
                self.agree(term, [resolve(slot), *set(types.values())])
            elif all(each == type_ for each, type_ in types.items()):
                self.agree(term, [resolve(slot), resolve(key)])
            else:
                self._derived.append(_Derived(term, key, slot, types.get))
        return slots[-1]

    def typings(self, open_type: Type | None, letter_types: Sequence[Type]) -> Iterator[Typing]:
        """Each choice for the type variables."""
        for types in product(letter_types, repeat=len(self.letters)):
            yield Typing(open_type, tuple(zip(self.letters, types, strict=True)))

    def fixed_types(self) -> set[Type]:
        """Those of the wildcards and the result, in a rule that leaves none open."""
        loads = (self.slots[term] for term in self.terms if term.head == LOAD)
        return set(map(self._type_of(Typing(None)), [self.result, *self._wildcards.values(), *loads]))

    def named_types(self, typing: Typing) -> dict[str, Type]:
        """Those of the wildcards and the type variables."""
        type_of = self._type_of(typing)
        return {name: type_of(slot) for name, slot in self._wildcards.items()} | dict(typing.choices)

    def _type_of(self, typing: Typing) -> TypeOf:
        found = {self.letters[letter]: type_ for letter, type_ in typing.choices}

        def type_of(slot: Slot) -> Type:
            if not isinstance(slot, Unknown):
                return slot
            return found.get(slot) or (typing.open if typing.open and slot.has_variable else slot.usual)

        for _ in self._derived[:3]:  # the source of one may be the result of a later one
            for _, source, result, derive in self._derived:
                if result in self._follows and result not in self.letters.values():
                    found[result] = derive(type_of(source)) or I32
        return type_of

    def objection(self, typing: Typing) -> Objection | None:
        """Why, and where, the line is ill typed at this choice."""
        type_of, chosen = self._type_of(typing), dict(typing.choices)
        for term in self.terms:
            if term.head == VARIABLE:
                continue
            if cause := self._misuse(term, type_of, typing):
                return cause, term.at
            if term.head == TO_VARIABLE and type_of(self.slots[term]) != chosen[term.value]:
                return f"{term.value} must be {type_of(self.slots[term]).short_name} here", term.at
        for term, source, result, derive in self._derived:
            if (given := derive(type_of(source))) != (needed := type_of(result)):
                word = self.tokens.words[term.at]
                return f"this {word} gives {given and given.short_name}, but {needed.short_name} is needed", term.at
        return None

    def _misuse(self, term: Term, type_of: TypeOf, typing: Typing) -> str | None:
        word = self.tokens.words[term.at]
        if term.head in (NUMBER, QUERY):
            number = term if term.head == NUMBER else Term(NUMBER, (), 0, answer(term, self.named_types(typing)))
            return None if fits(number, type_ := type_of(self.slots[term])) else misfit(number, type_)
        if term.head == "reinterpret" and (type_ := type_of(self.slots[term.args[0]])).bits != term.value.bits:
            return f"cannot reinterpret {type_.short_name} as {term.value.short_name}"
        if term.head == MENTION and self._overload(term, type_of) is None:
            return f"{word} is not defined on {type_of(self.slots[term.args[-1]]).short_name}"
        if term.head == REDUCE and type_of(self.slots[term]).is_bool:
            return f"{word} is not defined on bool"
        for number in term.args if term.head == LOAD else counts_in(term):
            if not (type_ := type_of(self.slots[number])).is_integer:
                return f"{word} needs an integer where it has {type_.short_name}"
        if signature := SIGNATURES.get(term.head.strip("<>")):
            type_ = type_of(self.operand_slots.get(term) or self.slots[term])
            if type_ not in signature.domain:
                return f"{word} is not defined on {type_.short_name}"
        return None

    def _overload(self, term: Term, type_of: TypeOf) -> Meaning | None:
        overloads = self._operators(term.value)
        return overloads.get(type_of(resolve(self._keys[term])) if len(overloads) > 1 else next(iter(overloads)))

    def expressions(self, typing: Typing, roots: Sequence[Term]) -> list[Expr]:
        """The typing has no objection."""
        built: dict[Term, Expr] = {}
        type_of = self._type_of(typing)
        for term in self.terms:
            args, type_ = [built[arg] for arg in term.args], type_of(self.slots[term])
            if term.head == MENTION:
                meaning = self._overload(term, type_of)
                assert meaning
                built[term] = replace(meaning.value, dict(zip(meaning.parameters, args, strict=True)))
            elif term.head == QUERY:
                built[term] = build.const(type_, answer(term, self.named_types(typing)))
            elif (made := _rule_word(term, type_, args)) is not None:
                built[term] = made
            else:
                self.build([term], type_of, built)
        return [built[root] for root in roots]


def _is_constant(wildcard: Term) -> bool:
    return CONSTANT_WILDCARD.fullmatch(wildcard.value) is not None


def _rule_word(term: Term, type_: Type, args: list[Expr]) -> Expr | None:
    if term.head in (VARIABLE, LANES):
        return Variable(type_, term.value if term.head == VARIABLE else "{}({})".format(*term.value))
    if term.head == TO_VARIABLE:
        return build.cast(type_, args[0])
    if term.head == LOAD:
        return Load(type_, term.value, args[0], TRUE)
    if term.head == FUNCTION:
        return Call(type_, term.value, tuple(args), CallKind.FUNC)
    if term.head == SHUFFLE:
        return Shuffle(type_, tuple(args), term.value)
    if term.head not in VECTOR_HEADS:
        return None
    first = len(args) - len(counts_in(term))
    counts = (Const(I32, n.value) if isinstance(n, Const) else build.cast(I32, n) for n in args[first:])
    return Call(type_, term.head[1:-1], (*args[:first], *counts), CallKind.INTRINSIC)
