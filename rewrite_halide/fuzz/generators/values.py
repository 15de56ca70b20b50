"""The right-hand sides of random definitions, as Python text."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from ...check.generator import EXACT_OPERATORS
from ...ir.nodes import Variable
from ...ir.types import F32, F64, I32, SCALAR_TYPES, U32, Type
from ...rules.language import Instance
from ..chance import Chance
from ..comparisons.posing import types_in
from ..drafts import Draft, Source
from ..spelling import UNSPELLABLE, spelled, spelled_cast, spelled_constant, spelled_type
from .conditions import Conditions
from .rule_examples import example_of

_OPERATORS = [name for name in EXACT_OPERATORS if name not in UNSPELLABLE]
# Halide leaves large shifts undefined, and what its min and max make of a NaN.
_UNPORTABLE = ("shift_left", "shift_right", "sqrt", "reinterpret", "strict_float")
_DIVISIONS = ("div", "mod")
_REAL_OPERATORS = ("add", "sub", "mul", "min", "max", "abs")
_BOUNDARIES = (*["repeat_edge"] * 3, *["constant_exterior"] * 2, "mirror_image", "mirror_interior", "repeat_image")
_UNBOUNDED_MIN, _UNBOUNDED_SIZE = -100, 300
_MOST_REREAD = 6  # a Func that stands for more reads is read only where it must be, or inlining would be exponential

# {v} is the coordinate that is followed, {w} another, {k} a small number and {p} a Param.
_AFFINE = ("2 * {v} + {k}", "({v} + {k}) / 2", "{k} - {v}", "hl.clamp({v} + {k}, 0, 4)")
_COORDINATES = (
    *_AFFINE,
    *("({v} + {k}) % 3", "{w}", "{v} + {w} / 2", "hl.Expr({k})", "{v} + {p}", "{v} * {p}", "{v} / {p}"),
    *("{v} - {v} % 2", "({v} >> 1) + ({w} & 1)", "hl.i32(hl.abs({v} + {k}))", "hl.i32(hl.i8({v} * 40)) / 40"),
    *("hl.i32(hl.floor(hl.f32({v}) * 0.75 + 0.25))", "hl.min(hl.likely({v}), {p} + 3)", "hl.max({v}, {w}) + {k}"),
    *("hl.select({w} > 1, {v} + 1, {v} - 1)", "hl.select({v} < {p} + 2, {v}, {k})", "({v} * 3 + {k}) / -2"),
    *("({v} << 1) + {k}", "({v} + {k}) & ~1", "({v} + {k}) | 1", "{v} ^ 3", "~{v}", "{v} / 3 + {v} % 2", "{v} * -3"),
    *("hl.select({v} % 2 == 1, {v} - 1, {v})", "hl.select({v} % 3 == 0, {v}, {v} + 3 - {v} % 3)", "{v} / 4"),
    *("hl.select({v} >= {w}, {v} - {w}, {k})", "hl.select({v} < {k}, {k}, hl.select({v} > {p} + 4, {p}, {v}))"),
)


class Values:
    """`reads` collects the Funcs that the text reads."""

    def __init__(self, chance: Chance, draft: Draft, rules: Sequence[Sequence[Instance]]) -> None:
        self.chance, self.draft, self.rules = chance, draft, rules
        # The most terms after the first in a value. Compile time grows fast with it, and most faults need few.
        self.most_terms = chance.choices((0, 1, 2), (0 if rules else 6, 12, 1))[0]
        self.is_graph = not rules and chance.happens(0.4)  # many plain Funcs, which branch and join
        # Plain stencils that share their levels, which slide and fold.
        self.is_chain = not self.is_graph and chance.happens(0.12)
        # For fast math: too few operations to magnify a rounding.
        self.is_real = not rules and not self.is_graph and chance.happens(0.04)
        self.is_portable = not rules and not self.is_real and chance.happens(0.5)  # Halide must agree
        self.types = [F64] if self.is_real else [chance.choice(SCALAR_TYPES[1:]), chance.choice(SCALAR_TYPES)]
        self.conditions = Conditions(chance, self.filled, curved_share=0.6 if self.is_graph else 0.25)
        self.all_types = set(self.types)  # with those inside its terms
        self.reads: list[Source] = []
        self._inputs: list[Source] = []
        self._params: dict[str, str] = {}

    def param(self, role: str, type_: Type, value: int | float) -> str:
        """A Param, or now and then a load at a fixed place, which may do all that a Param does."""
        if role not in self._params and type_ == I32 and not self.is_portable and self.chance.happens(0.4):
            image = self.draft.declare(role, "hl.ImageParam(hl.Int(32), 1, NAME)")
            self.draft.lines.append(f"{image}.set(np.int32([99, {value}]))")
            self._params[role] = f"{image}[1]"
        elif role not in self._params:
            self._params[role] = self.draft.declare(role, f"hl.Param({spelled_type(type_)}, NAME)")
            self.draft.lines.append(f"{self._params[role]}.set({value})")
        return self._params[role]

    def filled(self, form: str, at: Sequence[str]) -> str:
        """The first of `at` is the coordinate to follow."""
        offset = self.param("offset", I32, self.chance.randint(-2, 2)) if "{p}" in form else ""
        return form.format(v=at[0], w=at[-1], k=self.chance.randint(-2, 2), p=offset)

    def constant(self, type_: Type) -> str:
        return spelled_constant(type_, self.chance.modest(type_))

    def extended(self, name: str, types: Sequence[Type], bounds: str = "") -> str:
        """The name of a new Func that puts a boundary condition around an input, or around `bounds` of a Func."""
        # Halide's binding takes no Tuple as an exterior.
        kinds = [kind for kind in _BOUNDARIES if kind != "constant_exterior" or not (types[1:] and self.is_portable)]
        kind, exterior = self.chance.choice(kinds), ", ".join(map(self.constant, types))
        exterior = f"({exterior})" if types[1:] else exterior
        arguments = filter(None, (name, exterior * (kind == "constant_exterior"), bounds))
        return self.draft.declare("e", f"hl.BoundaryConditions.{kind}({', '.join(arguments)})")

    def input(self, rank: int) -> Source:
        return self.chance.choice(self._inputs) if self._inputs else self._new_input(rank)

    def _new_input(self, rank: int) -> Source:
        chance, draft, type_ = self.chance, self.draft, self.chance.choice(self.types)
        is_bounded = rank > 2 or chance.happens(0.75 if self.is_graph else 0.35)
        shape = [
            chance.one_of(2, 3, 5, 9, 20, 1 + self.is_portable) if is_bounded else _UNBOUNDED_SIZE for _ in range(rank)
        ]
        mins = [chance.one_of(0, 0, -1, 2) if is_bounded else _UNBOUNDED_MIN for _ in range(rank)]
        is_extreme = not (self.is_portable or self.is_real or type_.is_index) and chance.happens(0.3)
        view = "" if self.is_portable else chance.one_of("", "", "", "", ".T", "[::-1]", "[..., ::-1]")
        array = f"pixels({type_.dtype!r}, {', '.join(map(str, shape))}{', extreme=True' * is_extreme}){view}"
        name = buffer = draft.declare("b", f"hl.Buffer({array}, NAME)")
        draft.lines += [f"{buffer}.set_min({mins})"] * any(mins)
        if chance.happens(0.7):
            name = draft.declare("image", f"hl.ImageParam({spelled_type(type_)}, {rank}, NAME)")
            draft.lines.append(f"{name}.set({buffer})")
        self._inputs.append(Source(self.extended(name, [type_]) if is_bounded else name, (type_,), rank))
        return self._inputs[-1]

    def _coordinate(self, at: Sequence[str]) -> str:
        chance = self.chance
        if self.is_graph and chance.happens(0.85):  # each Func widens the region of all before it
            return chance.one_of(at[0], at[0], at[0], f"{at[0]} + 1", f"{at[0]} - 1")
        if chance.happens(0.95 if self.is_chain else 0.8):
            return chance.one_of(at[0], at[0], f"{at[0]} + 1", f"{at[0]} - 1", f"{at[0]} + 2", f"{at[0]} - 2")
        if not self.is_chain and not self.is_real and chance.happens(0.08):
            return f"{at[0]} + {self.below(3, at)}"
        return self.filled(chance.choice(_AFFINE if self.is_chain else _COORDINATES), at)

    def below(self, limit: int, at: Sequence[str]) -> str:
        """An int32 that depends on data."""
        return f"hl.i32({self.read(U32, at, is_plain=True)} % {limit})"

    def read(self, type_: Type, at: Sequence[str], source: Source | None = None, is_plain: bool = False) -> str:
        chance, funcs = self.chance, self.draft.funcs
        if source is None:
            is_new = not self._inputs or chance.happens(0.05)
            funcs = [func for func in funcs if func.inlined_reads <= _MOST_REREAD]
            source = self._new_input(len(at)) if is_new else chance.choice([*self._inputs, *funcs, *funcs[-1:]])
        self.reads += [source] * bool(source.stages)
        turns = ([*at[d % len(at) :], *at[: d % len(at)]] for d in range(source.rank))
        point = ", ".join(turn[0] if is_plain else self._coordinate(turn) for turn in turns)
        element = chance.randrange(len(source.types))
        text = f"{source.name}[{point or '()'}]" + f"[{element}]" * (len(source.types) > 1)
        return self.converted(type_, source.types[element], text)

    def converted(self, type_: Type, source: Type, text: str) -> str:
        """Narrowed on the way to int32 or int64, or most pipelines would overflow."""
        if type_.is_index and source.bits > 16 and not source.is_index:
            text, source = f"({spelled_cast(U32, source, text)} % 1000)", U32
        return spelled_cast(type_, source, text)

    def value(self, type_: Type, at: Sequence[str], sources: Sequence[Source]) -> str:
        """It reads each of the sources, and keeps something of each term, so that a wrong point shows in the output."""
        chance, first = self.chance, sources[0] if sources else None
        terms = [self.read(type_, at, source) for source in (first, *sources[1:])]
        if self.is_chain:
            terms.append(self.read(type_, at, first))
        elif self.is_graph:
            terms += [self._graph_term(type_, at) for _ in range(chance.happens(0.5))]
        else:
            terms += [self._term(type_, at) for _ in range(chance.randint(bool(self.rules), self.most_terms))]
        if not self.is_real and chance.happens(0.1):
            terms.append(self._special_term(type_, at))
        return reduce(partial(self.mixed, type_), terms)

    def _special_term(self, type_: Type, at: Sequence[str]) -> str:
        """Halide has other random numbers and approximations. An effect never happens, though no rule sees that."""
        chance = self.chance
        kind = chance.one_of("require", "print", *["random", "random", "fast"] * (not self.is_portable))
        if kind == "random":
            name, drawn = chance.one_of(("float", F32), ("uint", U32))
            return self.converted(type_, drawn, f"hl.random_{name}({chance.one_of('', f'hl.i32({at[-1]} / 2)')})")
        if kind == "fast":
            form = chance.one_of("exp({} / 8)", "log({})", "sin({})", "cos({})", "pow({}, 0.75)")
            return self.converted(type_, F32, "hl.fast_" + form.format(self.read(F32, at)))
        form = "hl.require({0} * {0} % 4 < 2, {1})" if kind == "require" else "hl.print_when({0} * {0} % 4 == 3, {1})"
        return form.format(f"hl.u8({chance.choice(at)})", self.read(type_, at))

    def choice(self, type_: Type, condition: str, arm: Callable[[], str]) -> str:
        """A select that counts or weighs where the condition holds, masks an arm, or picks one of two."""
        constants = self.chance.one_of(0, 1, 1, 2, 2)
        arms = [self.constant(type_) if position < constants else arm() for position in range(2)]
        self.chance.shuffle(arms)
        # Halide's binding would take two bare reads for Tuples.
        return f"hl.select({condition}, hl.cast({spelled_type(type_)}, {arms[0]}), {arms[1]})"

    def mixed(self, type_: Type, a: str, b: str) -> str:
        return f"({a} != {b})" if type_.is_bool else self.chance.one_of("({} * 3 + {})", "({} - {})").format(a, b)

    def _graph_term(self, type_: Type, at: Sequence[str]) -> str:
        kind = self.chance.one_of("read", "read", "choice", "choice", "any")
        if kind == "choice":
            return self.choice(type_, self.conditions.compound(at), lambda: self.read(type_, at))
        return self.read(type_, at) if kind == "read" else self._term(type_, at)

    def _term(self, type_: Type, at: Sequence[str]) -> str:
        chance = self.chance
        kind = chance.one_of("read", "read", "tagged", "operators", "operators", *["rule"] * 5 * bool(self.rules))
        if kind == "read":
            return self.read(type_, at)
        if kind == "tagged":
            arms = [
                self._leaf(type_, at),
                f"hl.{chance.one_of('likely', 'likely', 'likely_if_innermost')}({self.read(type_, at)})",
            ]
            chance.shuffle(arms)
            return f"hl.select({self.conditions.compound(at)}, {', '.join(arms)})"
        if kind == "rule":
            expr = example_of(chance.choice(chance.choice(self.rules)), chance).either(chance)
        else:
            types = [type_] if chance.happens(0.5) or self.is_real else [type_, chance.choice(SCALAR_TYPES)]
            generator = chance.generator(self._operators(types), types, self.is_portable or self.is_real)
            expr = generator.expr(type_, chance.randint(1, 2 if self.is_real else 5))
        self.all_types |= types_in(expr)

        def leaf(variable: Variable) -> str:
            return self._leaf(variable.type, at)

        return self.converted(type_, expr.type, spelled(expr, leaf))

    def _operators(self, types: Sequence[Type]) -> Sequence[str]:
        if self.is_real:
            return _REAL_OPERATORS
        has_floats = F32 in types or F64 in types
        left_out = (*_UNPORTABLE, *_DIVISIONS * has_floats) if self.is_portable else ()
        return [name for name in _OPERATORS if name not in left_out]

    def _leaf(self, type_: Type, at: Sequence[str]) -> str:
        chance = self.chance
        if chance.happens(0.2):
            return spelled_cast(type_, I32, f"hl.i32({chance.choice(at)})")
        if chance.happens(0.15) and not type_.is_bool:
            value = chance.modest(type_)
            if type_.is_float and self.is_portable:  # Halide's binding rounds even a float64 Param to float32
                value = float(np.float32(value))
            return self.param(f"p_{type_.short_name}_", type_, value)
        return self.read(type_, at)
