"""The lines of a rule file as data: rewrites, bounds and operators."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from ...ir.nodes import Call, CallKind, Const, Expr, Node, Variable
from ...ir.types import I32, I64, Type

Choices = tuple[tuple[str, Type], ...]  # a type for each type variable


class Wildcard(NamedTuple):
    number: int  # in the order in which they first occur
    is_constant: bool


Symbol = str | int | Wildcard  # an operator, a number or a wildcard
Skeleton = tuple[Symbol, ...]


class Stage(StrEnum):
    """A part of the compiler that reads rules."""

    SIMPLIFY = "simplify"  # the simplifier and the prover
    PROVE = "prove"  # the prover alone, in its last attempt
    LIKELY = "likely"
    ASSOCIATIVITY = "associativity"
    ALGEBRA = "algebra"  # on a pipeline's definitions, before it is scheduled automatically
    QUESTIONS = "questions"  # on the reductions that `prove` and `simplify` are given, beside the lines of `algebra`
    DIRECT = "direct"  # as the ends of intervals and the lanes of a loop are built
    LIMITS = "limits"  # on the conditions that narrow what is read
    COORDINATES = "coordinates"  # where the host checks that no arithmetic overflows
    MEMORY = "memory"  # on vector loads, once neighbouring ones are joined
    SELECT = "select"  # the choice of instructions, after vectorizing
    EMIT = "emit"  # last, on the kernels' arithmetic, indices included: each line that matches is applied
    DEFINE = "define"  # how the emitter writes an operator in C's


class Aim(StrEnum):
    """What a rule of the `select` stage may serve. It runs only where that can be had, and then to its end."""

    WIDTHS = "widths"  # integers of a width that costs less
    OPERATORS = "operators"


DEVICES = ("cpu", "other_cpu", "gpu")  # the first is a CPU under PoCL


@dataclass(frozen=True)
class Settings:
    """What the setting lines above a rule say of it."""

    stages: frozenset[Stage] | None = None  # None: it was not said
    devices: frozenset[str] = frozenset(DEVICES)
    rounds: int | None = None  # past so many, its matches alone don't keep a run going
    is_nonlinear: bool = False  # an index product or quotient of wildcards doesn't match one by a constant
    fallbacks: int = 0  # a symbolic end is taken from it only if no line of its file with fewer gives one
    aims: frozenset[Aim] = frozenset()  # with none, it runs wherever it can match

    def runs_in(self, stage: Stage) -> bool:
        return stage not in (Stage.LIKELY, Stage.DEFINE) if self.stages is None else stage in self.stages


@dataclass(frozen=True, eq=False)
class Shape:
    """The lanes of a pattern that has vectors or loads. Counts are int32 expressions of constant wildcards.

    A wildcard that may be a vector has the count `lanes(x)`, a constant wildcard that may be 1. An operand whose
    count is `ONE_LANE` is broadcast beside a vector, and so is a whole right side.
    """

    lanes: Mapping[Expr, Expr]  # of each node of the sides and the guard
    given: Expr  # what holds of the counts wherever the rule matches
    owed: Expr  # what the right side needs of them. The checker proves it


@dataclass(frozen=True)
class Instance:
    """A rewrite at one choice of types, as expressions of element types whose variables are the wildcards.

    Besides scalar operators they may hold folds, `Load`s, `Shuffle`s and the calls that `vector_form` knows. A law
    holds `Reduce`s, and each `f(r)` is a `Call` of the kind FUNC with int32 arguments.
    """

    type: Type | None  # of the wildcards that the pattern leaves open, if there are any
    lhs: Expr
    rhs: Expr
    guard: Expr  # TRUE if there is none
    is_real: bool = False  # true of the reals only, so for fast math only
    is_reversed: bool = field(default=False, compare=False)  # the second direction of a `<=>`
    choices: Choices = field(default=(), compare=False)
    shape: Shape | None = field(default=None, compare=False)  # None if it works lane by lane, and reads nothing


@dataclass(frozen=True)
class Bound:
    """A `bounds` line at one choice of types.

    The ends and the guard are expressions of the variables that `end_of` makes. An integer there has the type `WHOLE`,
    and is unbounded, as its constants are. An integer operand's bounds are values of its type, and false < true.

    A float operand is a number between finite bounds, and the result is a number between the ends. With `or_nan`,
    neither is below its low end or above its high one, and any of them may be infinite or NaN.
    """

    type: Type | None
    lhs: Expr
    low: Expr | None  # None for an integer's -inf
    high: Expr | None
    guard: Expr
    or_nan: bool = False
    numbers: tuple[str, ...] = ()  # the operands of which the guard also says `!is_nan`
    choices: Choices = field(default=(), compare=False)


@dataclass(frozen=True)
class Meaning:
    """An `operator` line at one choice of types."""

    type: Type | None
    parameters: tuple[Variable, ...]
    value: Expr  # scalar operators only
    guard: Expr  # where the OpenCL text is claimed to compute it
    is_real: bool = False
    choices: Choices = field(default=(), compare=False)


def _no_instances(type_: Type | None) -> tuple[Instance, ...]:
    return ()


@dataclass(frozen=True)
class Rule:
    """A named line. Building expressions costs more than reading it, so each type's are built when asked for."""

    name: str
    rule_set: str  # its file's stem
    text: str  # as written, without its keyword, its name or a comment
    file: str
    line: int
    types: Sequence[Type | None] = field(compare=False, repr=False)  # that it claims for its open wildcards
    instances_at: Callable[[Type | None], tuple[Instance, ...]] = field(
        default=_no_instances, compare=False, repr=False
    )
    unfit_types: Sequence[Type] = field(default=(), compare=False, repr=False)  # named by a class, but ill typed
    settings: Settings = Settings()
    source: str = field(default="", repr=False)  # all that its meaning rests on: the operators it mentions, and itself
    roots: frozenset[str] = field(default=frozenset(), compare=False, repr=False)  # what a match may start with
    has_shape: bool = field(default=False, compare=False, repr=False)  # whether its instances have one
    has_binder: bool = field(default=False, compare=False, repr=False)  # whether it has a reduction, and so is a law
    converts: bool = field(default=True, compare=False, repr=False)  # whether it may have parts of other types
    has_exact_floats: bool = field(default=True, compare=False, repr=False)  # or else only `real` claims a float type
    # Of the sides that are matched, unless they depend on the types.
    skeletons: tuple[Skeleton, ...] = field(default=(), compare=False, repr=False)

    def __hash__(self) -> int:
        return hash(self.source) ^ self.line

    @cached_property
    def instances(self) -> tuple[Instance, ...]:
        """Of a rewrite, with all those from left to right first."""
        found = (instance for type_ in self.types for instance in self.instances_at(type_))
        return tuple(sorted(found, key=lambda instance: instance.is_reversed))

    def __str__(self) -> str:
        return f"{self.name}: {' '.join(self.text.split())}"


@dataclass(frozen=True, kw_only=True)
class BoundsLine(Rule):
    bounds_at: Callable[[Type | None], tuple[Bound, ...]] = field(compare=False, repr=False)

    def __str__(self) -> str:
        return f"bounds {super().__str__()}"


@dataclass(frozen=True, kw_only=True)
class OperatorLine(Rule):
    """One without `opencl` only gives a meaning a name. Lines may share a name if they share no type."""

    meanings_at: Callable[[Type | None], tuple[Meaning, ...]] = field(compare=False, repr=False)
    opencl: str | None  # an expression of the parameters
    cost: float

    def __str__(self) -> str:
        return f"operator {self.name}{' '.join(self.text.split())}"


WHOLE = I64
ONE_LANE = Const(I32, 1)
CONSTANT_WILDCARD = re.compile(r"c[0-9]+|lanes\(.*\)")

# ramp(base, stride, n), broadcast(value, n), slice(vector, first, stride, n), interleave(vector, ...)
VECTOR_FORMS = ("ramp", "broadcast", "slice", "interleave")


def is_constant_wildcard(node: Node) -> bool:
    return isinstance(node, Variable) and CONSTANT_WILDCARD.fullmatch(node.name) is not None


def folded(expr: Expr) -> Expr:
    """`fold(expr)`."""
    return Call(expr.type, "fold", (expr,), CallKind.INTRINSIC)


def is_fold(node: Node) -> bool:
    return isinstance(node, Call) and node.kind is CallKind.INTRINSIC and node.name == "fold"


def vector_form(node: Node) -> str | None:
    """Which of `VECTOR_FORMS` a node of a pattern is. Its counts and lane numbers are int32."""
    return node.name if isinstance(node, Call) and node.name in VECTOR_FORMS else None


def end_of(wildcard: Variable, side: str) -> Variable:
    """`lo(x)` or `hi(x)`. A constant wildcard is known by its `lo`."""
    return Variable(WHOLE if wildcard.type.is_integer else wildcard.type, f"{side}({wildcard.name})")
