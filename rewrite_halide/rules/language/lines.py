"""Reads one rewrite, `bounds` or `operator` line."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Generic, TypeVar, cast

from ...ir import build
from ...ir.errors import HalideError
from ...ir.instructions import not_an_expression
from ...ir.nodes import REDUCTIONS, Variable
from ...ir.text.terms import CALL, LOAD, NUMBER, REDUCE, VARIABLE, Term, builtin_call, read_terms
from ...ir.text.tokens import END, ParseError, Tokens, type_named
from ...ir.traversal import replace
from ...ir.types import BOOL, FLOAT_TYPES, I32, INTEGER_TYPES, SCALAR_TYPES, Type
from . import words
from .binders import check_functions, check_variables
from .ends import Ends, said_to_be_number, spell_out_operands
from .model import Bound, Instance, Meaning, Skeleton
from .plain_arithmetic import surely_fits_int32
from .shapes import count_of, shape_of
from .skeletons import skeleton_of_text
from .wildcard_types import Objection, Overloads, Typing, WildcardTypes
from .words import END_OF, FUNCTION, LANES, MENTION, TO_VARIABLE, VECTOR_HEADS

_T = TypeVar("_T")

_CLASSES = {
    "int": INTEGER_TYPES,
    "index": tuple(type_ for type_ in INTEGER_TYPES if type_.is_index),
    "wrapping": tuple(type_ for type_ in INTEGER_TYPES if not type_.is_index),
    "float": FLOAT_TYPES,
    "real": FLOAT_TYPES,
}
_MOST_LETTERS = 3
_ABOVE_A_PREDICATE = 2  # so that an `if` after a load starts the guard
_NOT_SCALAR = (*VECTOR_HEADS, LOAD, LANES, REDUCE)

# One word of a `for` list: its place, its types, and whether it is `real`.
_Claim = tuple[int, tuple[Type, ...], bool]


class Line(Generic[_T]):
    """The text after a line's name. Called with a type, it gives what the line says there."""

    has_shape = has_binder = False

    def __init__(self, tokens: Tokens, operators: Mapping[str, Overloads]) -> None:
        self.tokens, self._operators = tokens, operators
        self.mentioned: dict[str, None] = {}
        self._guard: list[Term] = []
        self._claims: list[_Claim] = []
        self._built: dict[Type | None, tuple[_T, ...]] = {}
        self._objections: dict[Type | None, Objection | None] = {}
        called = (word for word, following in pairwise(tokens.words) if word in REDUCTIONS and following == "(")
        self._reductions = {word for word in called if word not in operators}
        self._matched = self._read()

    def validate(self) -> None:
        """Raises ParseError for any mistake that reading alone does not show."""
        self._fit_claims()
        if self._typed.letters or not self._typed.is_open:
            _ = self.is_real
            return
        for at, types, _ in self._unmet_claims():
            raise self._unfit(self._objection_at(I32 if I32 in types else types[0]), at)

    def _unmet_claims(self) -> Iterable[_Claim]:
        claims = self._claims or [(0, SCALAR_TYPES, False)]
        return (claim for claim in claims if all(map(self._objection_at, claim[1])))

    @cached_property
    def is_real(self) -> dict[Type | None, bool]:
        """For each of its types, whether only `real` claims it."""
        self._fit_claims()
        return self._choose_types()

    @cached_property
    def _typed(self) -> WildcardTypes:
        return self._infer()

    def __call__(self, type_: Type | None) -> tuple[_T, ...]:
        if type_ not in self._built and self.fits(type_):
            typings = (typing for typing in self._typings(type_) if self._objection(typing) is None)
            built = tuple(dict.fromkeys(each for typing in typings for each in self._build(typing)))
            self._built[type_] = tuple(filter(self._says_something, built)) or built
        return self._built.get(type_, ())

    def fits(self, type_: Type | None) -> bool:
        """Whether that is one of its types, found without a look at the others."""
        if type_ is None or not self._typed.is_open:
            return type_ is None and not self._typed.is_open
        self._fit_claims()
        is_claimed = not self._claims or any(type_ in types for _, types, _ in self._claims)
        return is_claimed and type_ in SCALAR_TYPES and self._objection_at(type_) is None

    @property
    def skeletons(self) -> tuple[Skeleton, ...]:
        found = tuple(map(skeleton_of_text, self._matched))
        return () if None in found else cast(Any, found)

    @property
    def roots(self) -> frozenset[str]:
        """The operators that a match may start with, where a load is "load". "" stands for any."""

        def names(term: Term) -> Iterator[str]:
            if term.head in ("cast", TO_VARIABLE, "reinterpret"):  # it may vanish
                yield from ("reinterpret" if term.head == "reinterpret" else "cast", *names(term.args[0]))
            elif term.head not in (VARIABLE, NUMBER):
                bitwise = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_not": "not", "clamp": "max"}
                yield from {"" if term.head == MENTION else term.head.strip("<>"), bitwise.get(term.head, term.head)}

        return frozenset(name for term in self._matched for name in names(term) if name[:1] != "<")

    @property
    def converts(self) -> bool:
        """Whether a match may have wildcards of another type than its top operator and that one's operands."""
        below = (part for top in self._matched for arg in top.args for part in words.parts(arg))
        same = ("add", "sub", "mul", "div", "mod", "min", "max", VARIABLE, NUMBER, *VECTOR_HEADS)
        return any(part.head not in same for part in below) or any(top.head == MENTION for top in self._matched)

    @property
    def has_exact_floats(self) -> bool:
        claims = self._claims
        return not claims or any(type_.is_float for _, types, real in claims if not real for type_ in types)

    @property
    def unfit_types(self) -> tuple[Type, ...]:
        if not self._typed.is_open or self._type_conditions:
            return ()
        return tuple(dict.fromkeys(t for _, types, _ in self._claims for t in types if t not in self.is_real))

    def _read(self) -> Sequence[Term]:
        """Gives the terms that are matched."""
        raise NotImplementedError

    def _infer(self) -> WildcardTypes:
        raise NotImplementedError

    def _build(self, typing: Typing) -> Sequence[_T]:
        raise NotImplementedError

    def _fit_claims(self) -> None:
        """Settles what the `for` list stands for."""

    def _says_something(self, built: _T) -> bool:
        """Casts vanish at some choices for the type variables, and may leave nothing."""
        return True

    def _terms(self, read: list[Term] | None = None) -> list[Term]:
        read = read or read_terms(self.tokens, above=_ABOVE_A_PREDICATE, reductions=self._reductions)
        terms = words.with_rule_words(self.tokens, read, self._operators, self.has_binder)
        self.mentioned |= {term.value: None for term in terms if term.head == MENTION}
        return terms

    def _clauses(self, more: Callable[[], bool] = lambda: False, expected: str = "'if' or 'for'") -> None:
        tokens = self.tokens
        while tokens.next != END:
            if not self._guard and tokens.accept("if"):
                self._guard = self._terms()
            elif not self._claims and tokens.accept("for"):
                self._claims.append(self._claim())
                while tokens.accept(",") or tokens.next in _CLASSES or type_named(tokens.next):
                    self._claims.append(self._claim())
            elif not more():
                raise tokens.unexpected("the end of the rule" if self._claims else f"an operator, {expected}")

    def _claim(self) -> _Claim:
        word, at = self.tokens.next, self.tokens.at
        single = type_named(word)
        if word not in _CLASSES and single not in SCALAR_TYPES:
            raise self.tokens.unexpected(f"a type (i8 to u64, f32, f64, bool) or a class ({', '.join(_CLASSES)})")
        self.tokens.at += 1
        return at, (single,) if single else _CLASSES[word], word == "real"

    @cached_property
    def _type_conditions(self) -> list[Term]:
        return [part for root in self._guard[-1:] for part in words.conjuncts(root) if words.is_about_types(part)]

    @cached_property
    def _conditions(self) -> list[Term]:
        """The rest of the guard."""
        if not self._type_conditions:
            return self._guard[-1:]
        return [part for part in words.conjuncts(self._guard[-1]) if part not in self._type_conditions]

    def _types_of(self, sides: Sequence[list[Term]], conditions: Sequence[Term], arrow: int) -> WildcardTypes:
        terms = [*(term for side in sides for term in side), *(t for root in conditions for t in words.parts(root))]
        roots = [side[-1] for side in sides]
        typed = WildcardTypes(self.tokens, terms, roots, conditions, arrow, self._operators.__getitem__)
        if len(typed.letters) > _MOST_LETTERS:
            raise self.tokens.error(
                f"this has {len(typed.letters)} type variables, and the limit is {_MOST_LETTERS}", 0
            )
        for term in self._guard:
            name = term.value if term.head == TO_VARIABLE else None
            if name and name not in typed.letters:
                raise self.tokens.error(f"{name} does not occur in the pattern, so nothing binds it", term.at)
        return typed

    def _typings(self, type_: Type | None) -> Iterator[Typing]:
        claimed = dict.fromkeys(each for _, types, _ in self._claims for each in types)
        return self._typed.typings(type_, list(claimed or SCALAR_TYPES))

    def _objection(self, typing: Typing) -> Objection | None:
        types = self._typed.named_types(typing) if self._type_conditions else {}
        try:
            for condition in self._type_conditions:
                if not words.answer(condition, types):
                    return "this never holds", condition.at
            return self._typed.objection(typing)
        except words.NoSuchLimit as error:
            return error.args[0], error.args[1]

    def _objection_at(self, type_: Type | None) -> Objection | None:
        """None if the line fits there at some choice for its type variables."""
        if type_ not in self._objections:
            objection = None
            for typing in self._typings(type_):
                if (objection := self._objection(typing)) is None:
                    break
            self._objections[type_] = objection
        return self._objections[type_]

    def _choose_types(self) -> dict[Type | None, bool]:
        if not self._typed.is_open:
            return self._confirm_fixed_types()
        is_real: dict[Type | None, bool] = {}
        for _, types, real in self._claims or [(0, SCALAR_TYPES, False)]:
            fitting = [type_ for type_ in types if self._objection_at(type_) is None]
            is_real |= {type_: real and is_real.get(type_, True) for type_ in fitting}
        if not is_real:
            at, types, _ = (self._claims or [(0, SCALAR_TYPES, False)])[-1]
            raise self._unfit(self._objection_at(types[0]), at)
        return is_real

    def _unfit(self, objection: Objection | None, claim: int) -> ParseError:
        cause, place = objection or ("", claim)
        scope = f"for {self.tokens.words[claim]}" if claim else "for any type"
        return self.tokens.error(f"{cause}, so the rule does not fit {scope}", place)

    def _confirm_fixed_types(self) -> dict[Type | None, bool]:
        """With no wildcard left open, a `for` list is for the type variables, or repeats what the rule says."""
        if objection := self._objection_at(None):
            raise self.tokens.error(*objection)
        for at, types, _ in () if self._typed.letters else self._claims:
            if (fixed := self._typed.fixed_types()).isdisjoint(types):
                found = ", ".join(sorted(type_.short_name for type_ in fixed)) or "none"
                cause = f"no wildcard can be {self.tokens.words[at]}: the rule fixes their types ({found})"
                raise self.tokens.error(cause, at)
        return {None: any(real for _, _, real in self._claims)}

    def _is_real(self, typing: Typing) -> bool:
        """A type variable that is a float only by `real` makes the whole line one about reals."""
        exact = {type_ for _, types, real in self._claims if not real for type_ in types}
        as_reals = self._claims and any(type_ not in exact for _, type_ in typing.choices)
        if typing.open is None:
            return bool(as_reals) or (self.is_real[None] and not typing.choices)
        return bool(as_reals) or (bool(self._claims) and typing.open not in exact)


class Rewrite(Line[Instance]):
    def validate(self) -> None:
        super().validate()
        if self.has_shape:  # a mistake in the lanes shows when they are built
            self(next(filter(self.fits, (None, *SCALAR_TYPES))))

    def _read(self) -> Sequence[Term]:
        tokens = self.tokens
        self.has_binder = bool(self._reductions)
        lhs, self._arrow, rhs = self._sides()
        self._clauses()
        self._both_ways = tokens.words[self._arrow] == "<=>"
        words.refuse(tokens, lhs + rhs + self._guard, [END_OF], "a rewrite; it is for `bounds` lines")
        words.refuse(tokens, self._guard, [*VECTOR_HEADS, LOAD, REDUCE, FUNCTION], "a guard")
        if self.has_binder:
            self._check_law(lhs, rhs)
        words.check_names(tokens, lhs, rhs + self._guard, "on the left side")
        if self._both_ways:
            words.check_names(tokens, rhs, lhs + self._guard, "on the right side")
        if not lhs[-1].args and not (self._both_ways and rhs[-1].args):
            what = "wildcard would match everything" if lhs[-1].head == VARIABLE else "number is not a pattern"
            raise tokens.error(f"a bare {what}: the left side needs an operator", lhs[-1].at)
        self._side_terms, self._sides_read, terms = [lhs, rhs], (lhs[-1], rhs[-1]), lhs + rhs + self._guard
        self._stated = {t.value: t.stated.lanes for t in terms if t.stated and t.stated.is_vector}
        self.has_shape = not self.has_binder and (bool(self._stated) or any(term.head in _NOT_SCALAR for term in terms))
        return self._sides_read[: 1 + self._both_ways]

    def _check_law(self, lhs: list[Term], rhs: list[Term]) -> None:
        tokens, terms = self.tokens, lhs + rhs + self._guard
        words.refuse(tokens, terms, [*VECTOR_HEADS, LANES], "a rule with a reduction")
        for term in terms:
            if term.stated and term.stated.is_vector:
                raise tokens.error("a vector cannot stand in a rule with a reduction", term.at)
        check_variables(tokens, lhs + rhs, self._guard)
        check_functions(tokens, lhs, rhs + self._guard, "on the left side")
        if self._both_ways:
            check_functions(tokens, rhs, lhs, "on the right side")

    def _infer(self) -> WildcardTypes:
        return self._types_of(self._side_terms, self._conditions, self._arrow)

    def _sides(self) -> tuple[list[Term], int, list[Term]]:
        lhs, arrow = self._terms(), self.tokens.at
        if not (self.tokens.accept("=>") or self.tokens.accept("<=>")):
            raise self.tokens.unexpected("an operator, '=>' or '<=>'")
        return lhs, arrow, self._terms()

    def _says_something(self, built: Instance) -> bool:
        return not (built.choices and built.lhs is built.rhs)

    def _build(self, typing: Typing) -> Sequence[Instance]:
        left, right, *conditions = self._typed.expressions(typing, [*self._sides_read, *self._conditions])
        guard, instances = build.all_of(conditions), []
        for is_reversed, sides in enumerate([(left, right), (right, left)][: 1 + self._both_ways]):
            parts, shape = (*sides, guard), None
            if self.has_shape:
                try:
                    lanes = shape_of(*parts, self._stated).lanes
                    counts = {count_of(each.name): n for each, n in lanes.items() if isinstance(each, Variable)}
                    parts = (replace(parts[0], counts), replace(parts[1], counts), replace(parts[2], counts))
                    shape = shape_of(*parts, self._stated)
                except HalideError as error:
                    raise self.tokens.error(str(error), self._arrow) from None
            is_real = self._is_real(typing)
            instances.append(Instance(typing.open, *parts, is_real, bool(is_reversed), typing.choices, shape))
        return instances


class HalideRewrite(Rewrite):
    """`rewrite(left, right, guard)`. As in Halide, it need not fit all the types that it is tried on."""

    _has_fitted = False

    def validate(self) -> None:
        is_claimed = not self._claims or any(I32 in types for _, types, _ in self._claims)
        if not (is_claimed and surely_fits_int32(*self._sides_read, self._guard[-1:])):
            super().validate()

    @property
    def unfit_types(self) -> tuple[Type, ...]:
        return ()

    def _sides(self) -> tuple[list[Term], int, list[Term]]:
        tokens = self.tokens
        tokens.expect("rewrite", "(")
        lhs, comma = self._terms(), tokens.at
        tokens.expect(",")
        rhs = self._terms()
        if tokens.accept(","):
            self._guard = self._terms(_without_halide_predicates(read_terms(tokens, reductions=self._reductions)))
        tokens.expect(")")
        tokens.at += tokens.next in ("||", ";", ",")  # what joins such rules in C++
        return lhs, comma, rhs

    def _fit_claims(self) -> None:
        if self._has_fitted:
            return
        self._has_fitted = True
        if self._typed.is_open and not self._claims:
            self._claims = [(0, (I32,), False)]
        elif not (self._typed.is_open or self._typed.letters):
            fixed = self._typed.fixed_types()
            self._claims = [claim for claim in self._claims if not fixed.isdisjoint(claim[1])] or self._claims

    def _unmet_claims(self) -> Iterable[_Claim]:
        is_met = any(self._objection_at(type_) is None for _, types, _ in self._claims for type_ in types)
        return () if is_met else self._claims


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


class Bounds(Line[Bound]):
    def validate(self) -> None:
        # A mistake in the ends shows when they are built, and depends only on which types are floats or bool.
        kinds = {type_ and (type_.is_float, type_.is_bool): type_ for type_ in self.is_real}
        for type_ in kinds.values():
            typings = (typing for typing in self._typings(type_) if self._objection(typing) is None)
            self._build(next(typings))

    def _read(self) -> Sequence[Term]:
        tokens = self.tokens
        pattern = self._terms()
        if not tokens.accept("in"):
            raise tokens.unexpected("an operator, or 'in' and the ends, as in `in [lo(x), hi(x)]`")
        tokens.expect("[")
        low = self._terms()
        tokens.expect(",")
        high = self._terms()
        tokens.expect("]")
        self._or_nan = tokens.accept("or")
        tokens.expect(*["nan"] * self._or_nan)
        self._clauses()
        words.refuse(tokens, pattern, [END_OF, *_NOT_SCALAR], "the pattern of a `bounds` line")
        words.refuse(tokens, low + high + self._guard, _NOT_SCALAR, "the ends of bounds")
        words.check_names(tokens, pattern, low + high + self._guard, "in the pattern")
        if not pattern[-1].args:
            raise tokens.error("the pattern of a `bounds` line needs an operator", pattern[-1].at)
        for at, _, is_real in self._claims:
            if is_real:
                raise tokens.error("bounds are used with and without fast math, so write `for float`", at)
        self._ends, conditions = (low[-1], high[-1]), [part for c in self._conditions for part in words.conjuncts(c)]
        self._numbers = tuple(filter(None, map(said_to_be_number, conditions)))
        self._on_ends = [part for part in conditions if not said_to_be_number(part)]
        for condition in self._on_ends:
            spell_out_operands(condition)
        for term in low + high:
            if term.head == TO_VARIABLE and not any(t.head == TO_VARIABLE and t.value == term.value for t in pattern):
                raise tokens.error(f"{term.value} does not occur in the pattern, so nothing binds it", term.at)
        return [pattern[-1]]

    def _infer(self) -> WildcardTypes:
        return self._types_of([list(words.parts(self._matched[0]))], [], 0)

    def _says_something(self, built: Bound) -> bool:
        return not isinstance(built.lhs, Variable)

    def _build(self, typing: Typing) -> Sequence[Bound]:
        (lhs,) = self._typed.expressions(typing, self._matched)
        ends = Ends(self.tokens, self._typed.named_types(typing), self._operators)
        low, high = (ends.end(end, lhs.type, far) for end, far in zip(self._ends, (-math.inf, math.inf), strict=True))
        guard = build.all_of(ends.typed(condition, BOOL) for condition in self._on_ends)
        numbers = tuple(name for name in self._numbers if self._typed.named_types(typing)[name].is_float)
        return [Bound(typing.open, lhs, low, high, guard, self._or_nan, numbers, typing.choices)]


class Operator(Line[Meaning]):
    opencl: str | None = None
    cost: float | None = None

    def _read(self) -> Sequence[Term]:
        tokens = self.tokens
        tokens.expect("(")
        self._parameters: list[Term] = []
        while not self._parameters or tokens.accept(","):
            (*_, parameter) = self._terms()
            if parameter.head != VARIABLE or parameter.value in [each.value for each in self._parameters]:
                raise tokens.error("the parameters of an operator are different names", parameter.at)
            self._parameters.append(parameter)
        tokens.expect(")", "=")
        value = self._terms()
        self._clauses(self._device_clause, "'if', 'for', 'opencl' or 'cost'")
        words.refuse(tokens, value + self._guard, [END_OF, "fold", *_NOT_SCALAR], "the meaning of an operator")
        words.check_names(tokens, self._parameters, value + self._guard, "among the parameters")
        words.check_names(tokens, value, self._parameters, "in the meaning")
        if not value[-1].args:
            raise tokens.error("the meaning of an operator needs an operator", value[-1].at)
        if self.cost is not None and self.opencl is None:
            raise tokens.error('an operator with a cost needs its OpenCL, as in opencl "rhadd(x, y)"')
        return [value[-1]]

    def _infer(self) -> WildcardTypes:
        return self._types_of([[*self._parameters, *words.parts(self._matched[0])]], self._conditions, 0)

    def _device_clause(self) -> bool:
        tokens = self.tokens
        if self.opencl is None and tokens.accept("opencl"):
            if tokens.next[:1] != '"':
                raise tokens.unexpected("an OpenCL expression in double quotes")
            self.opencl = tokens.unquote(tokens.at)
            if problem := not_an_expression(self.opencl):
                raise tokens.error(f"the OpenCL text must be one expression, but it {problem}")
        elif self.cost is None and tokens.accept("cost"):
            if not re.fullmatch(r"[0-9]{1,9}(\.[0-9]*)?|\.[0-9]+", tokens.next):
                raise tokens.unexpected("a cost, which is a number such as 1 or 0.5")
            self.cost = float(tokens.next)
        else:
            return False
        tokens.at += 1
        return True

    def _build(self, typing: Typing) -> Sequence[Meaning]:
        count = len(self._parameters)
        built = self._typed.expressions(typing, [*self._parameters, *self._matched, *self._conditions])
        parameters, guard = cast(Any, tuple(built[:count])), build.all_of(built[count + 1 :])
        return [Meaning(typing.open, parameters, built[count], guard, self._is_real(typing), typing.choices)]


def is_taken(name: str) -> bool:
    """Whether an operator of that name could not be mentioned."""
    return (
        bool(builtin_call(name))
        or name in words.RESERVED
        or name in ("rewrite", "reinterpret")
        or (len(name) == 1 and name.isupper())
    )
