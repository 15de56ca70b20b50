"""C's own operations, spelt in standard OpenCL C 1.2 or with the extensions of PoCL's clang.

A vector here has a width that the dialect offers. A vector of truth values is a mask: signed lanes of 0 or -1.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ...ir.nodes import Expr, Op
from ...ir.types import BOOL, I8, I32, I64, U32, U64, Kind, Type
from ..emitted import STANDARD_LANES, Dialect
from .terms import Precedence, Term, Writer, c_type

Body = Callable[..., Term]  # of a function: it takes a `C` and the parameters

_ARITHMETIC = {"+": Precedence.SUM, "-": Precedence.SUM, "*": Precedence.PRODUCT, "/": Precedence.PRODUCT}
_SUFFIXES = {"int32": "", "uint32": "u", "int64": "L", "uint64": "UL"}


def signed(type_: Type) -> Type:
    return Type(Kind.INT, type_.bits, type_.lanes)


def unsigned(type_: Type) -> Type:
    return Type(Kind.UINT, type_.bits, type_.lanes)


def _parameter(number: int) -> str:
    return "abc"[number] if number < 3 else f"p{number}"


def _promoted(type_: Type) -> Type:
    """The type in which C computes."""
    return I32 if type_.is_integer and type_.bits < 32 and not type_.is_vector else type_


def _integer_cast_of(term: Term) -> Term | None:
    """The operand, if the term is a scalar cast between integer types."""
    is_cast = term.type.is_integer and term.template == f"({c_type(term.type)}){{}}"
    return term.args[0] if is_cast and term.args[0].type.is_integer else None


def _widest_form(term: Term) -> Term:
    """The term without a cast that only drops or renames bits."""
    inner = _integer_cast_of(term)
    return inner if inner and inner.type.bits >= term.type.bits else term


def _is_uncast(term: Term, type_: Type) -> bool:
    """Whether the term can have the type without a cast."""
    return term.integer is not None or (term.type == type_ and not _integer_cast_of(term))


class C:
    """Builds the terms of one source file, and collects the definitions that they need."""

    def __init__(self, dialect: Dialect, added_lines: Sequence[tuple[Op, Expr]] = ()) -> None:
        self.dialect, self.added_lines = dialect, added_lines
        self.unfinished: list[tuple[str, Type, Type]] = []  # the operators whose definitions are being written
        self.extensions: set[str] = set()
        self.swaps_neighbours = False
        self.definitions: dict[str, str] = {}  # each after those it uses
        self._halves: dict[Term, tuple[Term, Term]] = {}

    def name(self, type_: Type) -> str:
        if type_.is_float and type_.bits == 64:
            self.extensions.add("cl_khr_fp64")
        if type_.lanes > STANDARD_LANES:
            self._typedef(type_, c_type(type_), "")
        return c_type(type_)

    def unaligned(self, type_: Type) -> str:
        return self._typedef(type_, f"{c_type(type_)}_unaligned", f", aligned({type_.bits // 8})")

    def _typedef(self, type_: Type, name: str, more: str) -> str:
        attributes = f"__attribute__((ext_vector_type({type_.lanes}){more}))"
        self.definitions.setdefault(name, f"typedef {c_type(type_.element)} {name} {attributes};")
        return name

    def call(self, type_: Type, function: str, *args: Term) -> Term:
        self.name(type_)
        return Term(type_, f"{function}({', '.join(['{}'] * len(args))})", args)

    def helper(self, name: str, result: Type, define: Body, *args: Term, without_avx: Body | None = None) -> Term:
        """A call to a function whose body is `define`, applied to the parameters."""
        name = f"{name}_{c_type(args[0].type.with_lanes(result.lanes))}"

        def lines(define: Body) -> list[str]:
            body = Writer()
            parameters = (Term(arg.type, _parameter(number)) for number, arg in enumerate(args))
            body.line(f"return {body.spell(define(self, *parameters))[0]};")
            return body.lines

        if name not in self.definitions:
            body = lines(define)
            body = ["#ifdef __AVX__", *body, "#else", *lines(without_avx), "#endif"] if without_avx else body
            self.define(name, result, [arg.type for arg in args], body)
        return self.call(result, name, *args)

    def define(self, name: str, result: Type, parameters: Sequence[Type], lines: Sequence[str]) -> None:
        """The parameters are a, b, c and so on."""
        signature = ", ".join(f"{self.name(type_)} {_parameter(number)}" for number, type_ in enumerate(parameters))
        header = f"{self.inline()} {self.name(result)} {name}({signature}) {{"
        self.definitions[name] = "\n".join([header, *lines, "}"])

    def inline(self) -> str:
        """What goes before a function that should cost no call."""
        if not self.dialect.native:
            return "static inline"
        return self._macro("INLINE", "", f"static inline {self.target()}__attribute__((always_inline))")

    def called(self) -> str:
        """What goes before a function that should be compiled only once."""
        return f"static {self.target()}__attribute__((noinline))\n" if self.dialect.native else "static "

    def target(self) -> str:
        """What lets a function use the CPU's features that the compiler does not know it has."""
        if not self.dialect.cpu_features:
            return ""
        features = ",".join(self.dialect.cpu_features)
        return self._macro("AVX512", "", f'__attribute__((target("{features}"), min_vector_width(512)))') + " "

    def _macro(self, name: str, parameters: str, text: str) -> str:
        self.definitions.setdefault(name, f"#define {name}{parameters} {text}")
        return name

    def constant(self, type_: Type, value: int | float) -> Term:
        if type_.is_vector:
            return self.broadcast(self.constant(type_.element, value), type_.lanes)
        name = self.name(type_)
        if type_.is_bool:
            return Term(type_, "true" if value else "false", integer=int(value))
        if type_.is_float:
            number = np.dtype(type_.dtype).type(value)
            if not math.isfinite(value):
                bits = int(number.view(unsigned(type_).dtype))
                return Term(type_, f"as_{name}({bits:#x}{_SUFFIXES[unsigned(type_).dtype]})")
            return Term(type_, str(number) + "f" * (type_.bits == 32), precedence=Precedence.UNARY)
        if type_.bits < 32:
            text = f"({name}){value}"
        elif value == type_.lowest < 0:
            text = f"{name.upper()}_MIN"  # C has no negative literals, and the positive one does not fit
        else:
            text = f"{value}{_SUFFIXES[type_.dtype]}"
        return Term(type_, text, precedence=Precedence.UNARY, integer=int(value))

    def broadcast(self, value: Term, lanes: int) -> Term:
        if lanes == 1:
            return value
        if value.type.is_bool:
            value = self.select(value, self.constant(I8, -1), self.constant(I8, 0))
        type_ = value.type.with_lanes(lanes)
        if value.integer is not None and type_.bits < 32:  # the literal needs no cast of its own
            value = self.constant(I32, value.integer)
        return Term(type_, f"({self.name(type_)})({{}})", (value,), Precedence.UNARY, integer=value.integer)

    def vector(self, parts: Sequence[Term]) -> Term:
        """The lanes of all the parts."""
        if len(parts) == 1:
            return parts[0]
        type_ = parts[0].type.with_lanes(sum(part.type.lanes for part in parts))
        holes = ", ".join(["{}"] * len(parts))
        return Term(type_, f"({self.name(type_)})({holes})", tuple(parts), Precedence.UNARY)

    def joined(self, parts: Sequence[Term]) -> Term:
        """Vectors of one type, of which there is a power of two. LLVM keeps them whole if they join in pairs."""
        if len(parts) == 1:
            return parts[0]
        halves = self.joined(parts[: len(parts) // 2]), self.joined(parts[len(parts) // 2 :])
        self._halves[whole := self.vector(halves)] = halves
        return whole

    def _narrowest(self, vector: Term, first: int, lanes: int) -> tuple[Term, int]:
        """The smallest part of a joined vector that has these lanes, and where they start in it."""
        while vector in self._halves and first // (half := vector.type.lanes // 2) == (first + lanes - 1) // half:
            vector, first = self._halves[vector][first // half], first % half
        return vector, first

    def slice(self, vector: Term, first: int, lanes: int) -> Term:
        vector, first = self._narrowest(vector, first, lanes)
        return self.shuffle([(vector, first + lane) for lane in range(lanes)])

    def index_in(self, vector: Term, lane: int) -> Term:
        """One of many lanes that are wanted. Taking each out of its register costs a CPU more than splitting pairs."""
        if not self.dialect.native or vector.type.element != I32 or vector.type.lanes < 4 or sys.byteorder != "little":
            return self.lane(vector, lane)
        pair = self.lane(self.reinterpret(vector, I64.with_lanes(vector.type.lanes // 2)), lane // 2)
        return self.convert(self.infix(pair, ">>", 32) if lane % 2 else pair, I32)

    def lane(self, vector: Term, index: int) -> Term:
        if not vector.type.is_vector:
            return vector
        selector = f"[{index}]" if vector.type.lanes > STANDARD_LANES else f".s{index:x}"
        return Term(vector.type.element, "{}" + selector, (vector,), needs=(Precedence.PRIMARY,))

    def shuffle(self, picks: Sequence[tuple[Term, int]]) -> Term:
        """A vector of one lane from each pick."""
        sources = list(dict.fromkeys(source for source, _ in picks))
        if list(picks) == [(sources[0], index) for index in range(sources[0].type.lanes)]:
            return sources[0]
        is_alike = all(source.type == sources[0].type for source in sources) and len(sources).bit_count() == 1
        if is_alike and list(picks) == [(source, lane) for source in sources for lane in range(source.type.lanes)]:
            return self.joined(sources) if sources[0].type.is_vector else self.vector(sources)
        if not self.dialect.native or len(picks) == 1 or not all(source.type.is_vector for source in sources):
            return self.vector([self.lane(*pick) for pick in picks])
        if (narrowed := self._narrowed(picks, sources)) is not None:
            return narrowed
        # A permutation takes two vectors of one length, so the lanes are collected a source at a time.
        width = max(len(picks) * (len(sources) > 2), *(source.type.lanes for source in sources))
        result, places = self._padded(sources[0], width), [index if s is sources[0] else -1 for s, index in picks]
        for source in sources[1:] or sources:
            shift = width * (source is not sources[0])
            places = [shift + i if s is source else place for place, (s, i) in zip(places, picks, strict=True)]
            padding = [] if source is sources[-1] else [-1] * (width - len(picks))
            result = self._permute(result, self._padded(source, width), places + padding)
            places = [lane if place >= 0 else -1 for lane, place in enumerate(places)]
        return result

    def _narrowed(self, picks: Sequence[tuple[Term, int]], sources: Sequence[Term]) -> Term | None:
        """Every second or fourth narrow lane is a part of a wider one, which LLVM takes faster than it shuffles."""
        type_, count = sources[0].type, len(picks) // len(sources)
        if not (count > 1 and (step := type_.lanes // count) in (2, 4) and type_.bits * step <= 32):
            return None
        phases = [index for _, index in picks[::count]]
        wanted = [(source, n) for source, phase in zip(sources, phases) for n in range(phase, type_.lanes, step)]  # noqa: B905
        if list(picks) != wanted or any(source.type != type_ for source in sources) or sys.byteorder != "little":
            return None
        wide = Type(Kind.UINT, type_.bits * step, count)
        words = (self.reinterpret(source, wide) for source in sources)
        moved = [
            self.infix(w, ">>", phase * type_.bits) if phase else w for w, phase in zip(words, phases, strict=True)
        ]
        return self.convert(self.joined(moved), type_)

    def zipped(self, a: Term, b: Term, element: Type) -> Term:
        """The low halves of the lanes of two vectors, in turn."""
        a, b = (self.convert(each, unsigned(each.type)) for each in (a, b))
        both = self.infix(self.infix(a, "&", (1 << element.bits) - 1), "|", self.infix(b, "<<", element.bits))
        return self.reinterpret(both, element.with_lanes(2 * a.type.lanes))

    def _padded(self, vector: Term, lanes: int) -> Term:
        own = vector.type.lanes
        return vector if own == lanes else self._permute(vector, vector, [*range(own), *[-1] * (lanes - own)])

    def _permute(self, a: Term, b: Term, indices: list[int]) -> Term:
        type_ = a.type.with_lanes(len(indices))
        template = f"__builtin_shufflevector({{}}, {{}}, {', '.join(map(str, indices))})"
        # Clang gives a result of another length one of GCC's vector types, which do not mix with OpenCL's.
        if type_ != a.type:
            template = self._same_bits(a, type_).template.replace("{}", template)
        return Term(type_, template, (a, b))

    def convert(self, value: Term, target: Type) -> Term:
        """C's conversion to the target's element type. Integers wrap; a float must fit an integer type."""
        source, target = value.type, target.with_lanes(value.type.lanes)
        if source == target:
            return value
        if target.is_integer and value.integer is not None and target.lowest <= value.integer <= target.highest:
            return self.constant(target, value.integer)
        if source.is_integer and target.is_integer and source.bits == target.bits:
            return self.reinterpret(value, target)
        if not source.is_vector:
            return self._cast(value, target)
        if self.dialect.native:
            macro = self._macro(f"to_{self.name(target)}", "(a)", f"__builtin_convertvector(a, {c_type(target)})")
            return self.call(target, macro, value)
        return self.call(target, f"convert_{c_type(target)}", value)

    def _cast(self, value: Term, target: Type) -> Term:
        if (inner := _integer_cast_of(value)) and target.is_integer and target.bits <= value.type.bits:
            value = inner  # the outer cast keeps only bits that the inner one kept
        if value.type == target:
            return value
        return Term(target, f"({self.name(target)}){{}}", (value,), Precedence.UNARY, (Precedence.UNARY,))

    def reinterpret(self, value: Term, target: Type) -> Term:
        if value.type == target:
            return value
        inner = value.args[0] if len(value.args) == 1 else None
        if inner is not None and inner.type == target and self._same_bits(inner, value.type) is value:
            return inner
        return self._same_bits(value, target)

    def _same_bits(self, value: Term, target: Type) -> Term:
        if value.type.is_integer and target.is_integer and not (target.is_vector or value.type.is_vector):
            return self._cast(value, target)
        if target.lanes > STANDARD_LANES:
            self._macro(f"as_{self.name(target)}", "(a)", f"__builtin_astype(a, {c_type(target)})")
        return self.call(target, f"as_{c_type(target)}", value)

    def infix(self, a: Term, symbol: str, b: Term | int | float) -> Term:
        """An operator whose result has its operands' type. The caller keeps to what C defines."""
        b = b if isinstance(b, Term) else self.constant(a.type, b)
        if symbol in _ARITHMETIC:
            own = _ARITHMETIC[symbol]
            needs = (own, Precedence(own + 1))
        else:
            own, needs = Precedence.ANY, (Precedence.COMPARISON if a.type.is_bool else Precedence.UNARY,) * 2
        return self._cast(Term(_promoted(a.type), f"{{}} {symbol} {{}}", (a, b), own, needs), a.type)

    def wrapping(self, a: Term, symbol: str, b: Term | int) -> Term:
        """+, -, * or <<. Signed overflow is undefined in C, so integers are computed as unsigned."""
        b = b if isinstance(b, Term) else self.constant(a.type, b)
        if a.type.is_float:
            return self.infix(a, symbol, b)
        if symbol == "+" and -a.type.highest <= (step := (_integer_cast_of(b) or b).integer or 0) < 0:
            symbol, b = "-", self.constant(a.type, -step)
        if symbol != "<<" and not a.type.is_vector and a.type.bits >= 32:
            return self.convert(self._unsigned_infix(_widest_form(a), symbol, _widest_form(b)), a.type)
        # C promotes a ushort to int, which a product can overflow.
        through = U32 if symbol == "*" and a.type.bits == 16 and not a.type.is_vector else unsigned(a.type)
        return self.convert(self.infix(self.convert(a, through), symbol, self.convert(b, through)), a.type)

    def _unsigned_infix(self, a: Term, symbol: str, b: Term) -> Term:
        """With few casts to read: once one operand is unsigned and widest, C converts the other unasked."""
        type_, operands = U64 if 64 in (a.type.bits, b.type.bits) else U32, [a, b]
        leading = 1 if _is_uncast(b, type_) and not _is_uncast(a, type_) else 0
        operands[leading], other = self.convert(operands[leading], type_), operands[1 - leading]
        if other.type == type_ and (inner := _integer_cast_of(other)) and 32 <= inner.type.bits <= type_.bits:
            operands[1 - leading] = inner
        return replace(self.infix(operands[0], symbol, operands[1]), type=type_)

    def complement(self, a: Term) -> Term:
        if a.type.is_bool:
            return Term(BOOL, "!{}", (a,), Precedence.UNARY, (Precedence.UNARY,))
        return self._cast(Term(_promoted(a.type), "~{}", (a,), Precedence.UNARY, (Precedence.UNARY,)), a.type)

    def compare(self, a: Term, symbol: str, b: Term | int | float) -> Term:
        b = b if isinstance(b, Term) else self.constant(a.type, b)
        type_ = signed(a.type) if a.type.is_vector else BOOL
        self.name(type_)
        return Term(type_, f"{{}} {symbol} {{}}", (a, b), Precedence.COMPARISON, (Precedence.SUM,) * 2)

    def select(self, condition: Term, a: Term, b: Term) -> Term:
        if a.type.is_vector:
            condition = self.convert(condition, signed(a.type))
        needs = (Precedence.COMPARISON,) * 3
        return self._cast(Term(_promoted(a.type), "{} ? {} : {}", (condition, a, b), Precedence.ANY, needs), a.type)
