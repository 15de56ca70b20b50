"""Finds the types of a rule's wildcards, and at which types the rule makes sense."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...ir.nodes import Expr
from ...ir.text.inference import SIGNATURES, Inference, Slot, Unknown, magnitude_type, merge, misfit, resolve
from ...ir.text.terms import NUMBER, VARIABLE, Term, fits
from ...ir.text.tokens import Tokens
from ...ir.types import Type

TypeOf = Callable[[Slot], Type]


class WildcardTypes(Inference):
    """Nothing is converted in a rule: a wildcard or a number takes the type of whatever stands beside it."""

    def __init__(self, tokens: Tokens, lhs: list[Term], rhs: list[Term], guard: list[Term], arrow: int) -> None:
        super().__init__(tokens, {})
        self.magnitudes: list[tuple[Term, Slot, Slot]] = []  # abs or absd, its operand and its result
        self.terms = lhs + rhs + guard
        self.infer(self.terms)
        if guard:
            self.require_bool(guard[-1])
        left, right = resolve(self.slots[lhs[-1]]), resolve(self.slots[rhs[-1]])
        if isinstance(left, Type) and isinstance(right, Type) and left != right:
            raise tokens.error(f"the left side is {left.short_name}, but the right side is {right.short_name}", arrow)
        self.result = self.agree(lhs[-1], [left, right])
        if isinstance(self.result, Unknown):
            self.result.has_variable = True  # as open as a wildcard, even where it is only numbers
        self.slots = {term: resolve(slot) for term, slot in self.slots.items()}
        self.operand_slots = {term: resolve(slot) for term, slot in self.operand_slots.items()}
        self.magnitudes = [(term, resolve(operand), resolve(result)) for term, operand, result in self.magnitudes]
        self.derived = {r for _, operand, r in self.magnitudes if isinstance(r, Unknown) and r is not operand}
        self.is_open = any(
            isinstance(slot, Unknown) and slot.has_variable and slot not in self.derived for slot in self.slots.values()
        )
        self.constrained = [
            term for term in self.terms if term in self.operand_slots or term.head in (NUMBER, "reinterpret")
        ]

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
        result = Unknown()
        self.magnitudes.append((term, operand, result))
        return result

    def fixed_types(self) -> set[Type]:
        """Those of the wildcards and the result, in a rule that leaves none open."""
        wildcards = [self.slots[term] for term in self.terms if term.head == VARIABLE]
        return set(map(self._type_of(None), [self.result, *wildcards]))

    def _type_of(self, chosen: Type | None) -> TypeOf:
        found: dict[Slot, Type] = {}

        def type_of(slot: Slot) -> Type:
            if not isinstance(slot, Unknown):
                return slot
            return found.get(slot) or (chosen if chosen and slot.has_variable else slot.usual)

        for _ in self.magnitudes[:2]:  # the operand of one abs may be the result of a later one
            found |= {result: magnitude_type(type_of(x)) for _, x, result in self.magnitudes if result in self.derived}
        return type_of

    def objection(self, chosen: Type | None) -> tuple[str, int] | None:
        """Why, and where, the rule is ill typed when its open wildcards have this type."""
        type_of, words = self._type_of(chosen), self.tokens.words
        for term in self.constrained:
            if term.head == NUMBER:
                if not fits(term, type_ := type_of(self.slots[term])):
                    return misfit(term, type_), term.at
            elif term.head == "reinterpret":
                if (type_ := type_of(self.slots[term.args[0]])).bits != term.value.bits:
                    return f"cannot reinterpret {type_.short_name} as {term.value.short_name}", term.at
            elif (type_ := type_of(self.operand_slots[term])) not in SIGNATURES[term.head].domain:
                return f"{words[term.at]} is not defined on {type_.short_name}", term.at
        for term, operand, result in self.magnitudes:
            if (given := magnitude_type(type_of(operand))) != type_of(result):
                needed = type_of(result).short_name
                return f"this {term.head} gives {given.short_name}, but {needed} is needed", term.at
        return None

    def expressions(self, chosen: Type | None, roots: Sequence[Term]) -> list[Expr]:
        built: dict[Term, Expr] = {}
        self.build(self.terms, self._type_of(chosen), built)
        return [built[root] for root in roots]
