"""Gives terms their types, and builds the expressions that they stand for."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce

from .. import build
from ..errors import HalideError
from ..instructions import checked_instruction
from ..nodes import Call, CallKind, Const, Expr, Op, StringImm, Variable
from ..operators import OPERATORS
from ..types import BOOL, F32, HANDLE, I32, Kind, Type
from .terms import (
    BOUND,
    CALL,
    LET,
    LOAD,
    NUMBER,
    REDUCE,
    SAME,
    SELECTED,
    STRING,
    VARIABLE,
    Term,
    fits,
    is_bare_number,
    read_terms,
)
from .tokens import END, Tokens

_SHIFTS = ("shift_left", "shift_right")
_NEVER_MIXED = ("select", "clamp", "ramp", "shuffle", *_SHIFTS)
_LOGICAL = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_not": "not"}
SIGNATURES = OPERATORS | {"clamp": OPERATORS["min"], "fold": OPERATORS["likely"], "shuffle": OPERATORS["likely"]}
_ARITIES = {name: operator.arity for name, operator in SIGNATURES.items()} | {"clamp": 3, "ramp": 3}
_GIVES_BOOL = {name for name, op in SIGNATURES.items() if op.result and op.result(F32) == BOOL}
_GIVES_MAGNITUDE = {name for name, op in SIGNATURES.items() if op.result and op.result(I32).kind is Kind.UINT}
_FLOAT_ONLY = {name for name, op in SIGNATURES.items() if F32 in op.domain and I32 not in op.domain}
_TAKES_BOOL = {name for name, op in SIGNATURES.items() if BOOL in op.domain}
_BOOL_ONLY = {name for name, op in SIGNATURES.items() if op.domain == (BOOL,)}


@dataclass(slots=True, eq=False)
class Unknown:
    """An element type that is still to be found: a variable's, or that of bare numbers."""

    usual: Type = I32
    has_variable: bool = False
    same_as: Unknown | Type | None = None


Slot = Type | Unknown


def resolve(slot: Slot) -> Slot:
    start = slot
    while isinstance(slot, Unknown) and slot.same_as is not None:
        slot = slot.same_as
    if start is not slot and isinstance(start, Unknown):
        start.same_as = slot
    return slot


def common_type(a: Type, b: Type) -> Type:
    """What Halide converts two numbers to before it combines them."""
    if a.is_float != b.is_float:
        return a if a.is_float else b
    return Type(a.kind if a.kind is b.kind else Kind.INT, max(a.bits, b.bits))


class Inference:
    """Finds element types as Halide would. An undeclared variable is int32, or bool where only that fits."""

    def __init__(self, tokens: Tokens, types: Mapping[str, Type], *, any_func: bool = False) -> None:
        self.tokens, self.types, self.any_func = tokens, types, any_func
        self.slots: dict[Term, Slot] = {}
        self.operand_slots: dict[Term, Slot] = {}
        self.variables: dict[str, Slot] = {}
        self.declared: dict[str, Type] = {}
        self.labelled: dict[str, Term] = {}
        self.built: dict[Term, Expr] = {}

    def expression(self, terms: Sequence[Term]) -> Expr:
        self.infer(terms)
        return self.build(terms, self.settle, self.built)

    def infer(self, terms: Sequence[Term]) -> Slot:
        self.declared = {
            term.value: term.stated
            for term in reversed(terms)
            if term.stated and term.head == VARIABLE and not term.args
        }
        slots = self.slots
        for term in terms:
            slots[term] = self._infer_operator(term) if term.head in SIGNATURES else self._infer_other(term)
        return slots[terms[-1]]

    def settle(self, slot: Slot) -> Type:
        """The type, deciding it now if nothing else has."""
        slot = resolve(slot)
        if isinstance(slot, Unknown):
            slot.same_as = slot.usual
            return slot.usual
        return slot

    def require_bool(self, term: Term) -> None:
        slot = resolve(self.slots[term])
        if isinstance(slot, Unknown):
            slot.same_as = BOOL
        elif not slot.is_bool:
            raise self.tokens.error(f"a bool is needed here, but this is {slot}", term.at)

    def agree(self, term: Term, operands: list[Slot]) -> Slot:
        """The type in which an operator works on its operands."""
        head, first = term.head, operands[0]
        if len(operands) == 2 and head not in _FLOAT_ONLY:  # most operators have int32 and a number, or two int32
            one, other = operands if first is I32 else operands[::-1]
            if one is I32 and isinstance(other, Unknown) and other.usual is I32:
                other.same_as = I32
                return I32
            if one is other is I32:
                return I32
        if head in _SHIFTS and isinstance(amount := operands[1], Type) and amount.kind is Kind.UINT:
            if isinstance(first, Unknown) and not first.has_variable:
                first.same_as = amount
            return self.settle(first)  # Halide shifts a signed number by an unsigned amount
        unknowns = [slot for slot in operands if isinstance(slot, Unknown)]
        known = [slot for slot in operands if not isinstance(slot, Unknown)]
        numbers = [slot for slot in unknowns if not slot.has_variable]
        if head not in _TAKES_BOOL or not (BOOL in known or not (known or numbers)):
            known += [self.settle(slot) for slot in unknowns if slot.has_variable]
            unknowns = numbers
        if not known:
            return merge(unknowns, head)
        shared = known[0]
        for other in known[1:]:
            if other is not shared and other != shared:
                self._require_mixable(term, shared, other)
                shared = common_type(shared, other)
        if shared.is_integer and (head in _FLOAT_ONLY or any(slot.usual.is_float for slot in unknowns)):
            shared = F32
        for slot in unknowns:
            slot.same_as = shared
        return shared

    def magnitude(self, term: Term, operand: Slot) -> Slot:
        return magnitude_type(self.settle(operand))

    def _require_mixable(self, term: Term, a: Type, b: Type) -> None:
        bitwise = term.head.startswith("bitwise") and a.kind is not b.kind
        if term.head in _NEVER_MIXED or bitwise or not all(side.is_integer or side.is_float for side in (a, b)):
            raise self.mismatch(term, a, b)

    def mismatch(self, term: Term, a: Type, b: Type) -> HalideError:
        a_name, b_name = (("bool" if side.is_bool else side) for side in (a, b))
        cause = f"the operands of {self.tokens.words[term.at]} are {a_name} and {b_name}; cast one of them"
        return self.tokens.error(cause, term.at)

    def _infer_operator(self, term: Term) -> Slot:
        head, args = term.head, term.args
        arity = _ARITIES[head]
        if len(args) != arity and (head not in ("min", "max", "shuffle") or len(args) < 2):
            cause = f"{self.tokens.words[term.at]} takes {arity} operand{'s' * (arity > 1)}, not {len(args)}"
            raise self.tokens.error(cause, term.at)
        if head in ("cast", "reinterpret"):
            target: Type = term.value
            return target.element
        if head in _BOOL_ONLY:
            for arg in args:
                self.require_bool(arg)
            self.operand_slots[term] = BOOL
            return BOOL
        if head == "select":
            self.require_bool(args[0])
            args = args[1:]
        elif head in ("ramp", "shuffle"):
            args = args[: self._first_count(term)]
        shared = self.operand_slots[term] = self.agree(term, [resolve(self.slots[arg]) for arg in args])
        if shared is BOOL and head not in _TAKES_BOOL:
            raise self.tokens.error(f"{self.tokens.words[term.at]} is not defined on bool", term.at)
        if head in _GIVES_BOOL:
            return BOOL
        return self.magnitude(term, shared) if head in _GIVES_MAGNITUDE else shared

    def _first_count(self, term: Term) -> int:
        """Where the lane count of a ramp, or the lane numbers of a shuffle, begin."""
        first = len(term.args)
        while first > 1 and is_bare_number(term.args[first - 1]) and term.args[first - 1].usual is I32:
            first -= 1
        if first == len(term.args):
            raise self.tokens.error(f"{term.head} needs a plain number of lanes here", term.args[-1].at)
        return 2 if term.head == "ramp" else first

    def _infer_other(self, term: Term) -> Slot:
        head = term.head
        if head == LOAD and len(term.args) > 1:
            self.require_bool(term.args[1])
        if term.stated:
            return term.stated.element
        if head == NUMBER:
            return Unknown(term.usual)
        if head == VARIABLE:
            if term.args:
                value = resolve(self.slots[term.args[0]])
                return value if isinstance(value, Unknown) and value.has_variable else self.settle(value)
            if declared := self.types.get(term.value) or self.declared.get(term.value):
                return declared.element
            return self.variables.get(term.value) or self.variables.setdefault(term.value, Unknown(I32, True))
        if head == LET:
            return self.slots[term.args[1]]
        if head == REDUCE:
            return self.settle(self.slots[term.args[2]])
        if head == SELECTED:
            raise self.tokens.error("state the type of this operator, as in (uint8)operator::name(...)", term.at)
        if head == SAME:
            return self._infer_label(term)
        if head == STRING or (head == CALL and term.value[1] is CallKind.INTRINSIC):
            return HANDLE
        name = term.value if head == LOAD else term.value[0]
        if head == CALL and name not in self.types and not self.any_func:
            raise self.tokens.error(f"there is no function called {name}", term.at)
        return self.types.get(name, I32).element

    def _infer_label(self, term: Term) -> Slot:
        if term.args:
            self.labelled[term.value] = term.args[0]
        elif term.value not in self.labelled:
            raise self.tokens.error(f"{term.value} is used before it is defined", term.at)
        term.args = (self.labelled[term.value],)
        return self.settle(self.slots[term.args[0]])

    def build(self, terms: Sequence[Term], type_of: Callable[[Slot], Type], built: dict[Term, Expr]) -> Expr:
        for term in terms:
            try:
                args = [built[arg] for arg in term.args]
                if term in self.operand_slots:
                    built[term] = self._build_operator(term, type_of(self.operand_slots[term]), args)
                else:
                    built[term] = self._build_other(term, type_of(self.slots[term]), args)
            except HalideError as error:
                raise self.tokens.error(str(error), term.at) from None
            self.tokens.require_lanes(built[term].type.lanes, term.at)
        return built[terms[-1]]

    def _build_operator(self, term: Term, shared: Type, args: list[Expr]) -> Expr:
        head = term.head
        if len(args) == 2 and args[0].type is shared is args[1].type and head in _PLAIN:
            return Op(_result_type(head, shared, shared), head, tuple(args))
        if head in ("ramp", "shuffle"):
            first = self._first_count(term)
            counts = [arg.value for arg in term.args[first:]]
            return build.ramp(args[0], args[1], *counts) if head == "ramp" else build.shuffle(args[:first], counts)
        if head in _SHIFTS and args[1].type.element != shared and shared.is_integer:
            args[1] = _shift_amount(args[1], shared)
        conditions = SIGNATURES[head].conditions
        args[conditions:] = [
            arg if arg.type.element == shared else build.cast(shared, arg) for arg in args[conditions:]
        ]
        if head == "broadcast":
            return build.broadcast(args[0], term.value)
        if head == "fold":
            return Call(args[0].type, "fold", (args[0],), CallKind.INTRINSIC)
        if head == "clamp":
            return build.clamp(*args)
        if head in ("min", "max"):
            return reduce(lambda right, left: build.op(head, left, right), reversed(args))
        if shared.is_bool and self.tokens.words[term.at] != head:  # `a & b`, as in Halide's Python
            head = _LOGICAL.get(head, head)
        return build.op(head, *args)

    def _build_other(self, term: Term, element: Type, args: list[Expr]) -> Expr:
        head = term.head
        if head == NUMBER:
            if not fits(term, element):
                raise HalideError(misfit(term, element))
            if element.is_float or term.stated:
                return build.const(term.stated or element, term.value)
            return Const(element, term.value)
        if head == VARIABLE:
            known = args[0].type if args else self.types.get(term.value) or self.declared.get(term.value)
            return Variable(term.stated or known or element, term.value)
        if head in ("cast", "reinterpret"):
            converted = (build.cast if head == "cast" else build.reinterpret)(element, args[0])
            return build.broadcast(converted, term.value.lanes) if term.value.is_vector else converted
        if head == LOAD:
            if not args[0].type.is_integer:
                raise HalideError(f"the index of {term.value} is {args[0].type}, not an integer")
            return build.load(element, term.value, *args)
        if head == CALL:
            name, kind, value_index = term.value
            return Call(term.stated or element, name, tuple(args), kind, value_index)
        if head == LET:
            return build.let(term.value, *args)
        if head == BOUND:
            return Variable(I32, term.value)
        if head == REDUCE:
            return build.reduction(term.value[0], term.value[1], args[0], args[1], args[2])
        if head == SELECTED:
            return _selected(term.value, element, args)
        return StringImm(HANDLE, term.value) if head == STRING else args[0]


def _selected(name: str, element: Type, args: Sequence[Expr]) -> Expr:
    texts, operands = [arg.value for arg in args[:3] if isinstance(arg, StringImm)], args[3:]
    if len(texts) < 3 or not operands:
        raise HalideError(f"{name} takes its parameters, its meaning and its OpenCL in quotes, and then operands")
    names, meaning = Tokens(texts[0], name), Tokens(texts[1], name)
    types: dict[str, Type] = {}
    for operand in operands:
        names.expect(*[","] * bool(types))
        types[names.take_name()] = operand.type.element
    names.expect(END)
    value = Inference(meaning, types).expression(read_terms(meaning))
    meaning.expect(END)
    if value.type != element:
        raise HalideError(f"the meaning of {name} is {value.type}, not {element}")
    parameters = tuple(Variable(type_, each) for each, type_ in types.items())
    return build.selected(checked_instruction(name, parameters, value, texts[2]), *operands)


def merge(unknowns: Sequence[Unknown], head: str) -> Unknown:
    """Make one unknown of an operator's operands."""
    root = unknowns[0]
    for other in unknowns:
        if other is not root:
            other.same_as = root
            root.has_variable |= other.has_variable
            if root.usual is I32 or other.usual is F32:
                root.usual = other.usual
    if head in _FLOAT_ONLY and root.usual is I32:
        root.usual = F32
    return root


def _shift_amount(unsigned: Expr, type_: Type) -> Expr:
    """An amount of the shifted number's type. A large one must not wrap, or turn negative."""
    if isinstance(unsigned, Const):
        return Const(type_, min(unsigned.value, type_.bits))
    return build.cast(type_, build.minimum(unsigned, type_.bits))


def magnitude_type(operand: Type) -> Type:
    return _result_type("abs", operand) if operand.is_signed else operand


def misfit(number: Term, type_: Type) -> str:
    return f"{str(number.value)[:40]} is not a value of type {'bool' if type_.is_bool else type_.element}"


_PLAIN = {name for name, op in OPERATORS.items() if op.result and name not in _LOGICAL}


@cache
def _result_type(name: str, *operands: Type) -> Type:
    operator = OPERATORS[name]
    assert operator.result is not None
    return operator.result(operator.operand_type(operands))
