"""Numbers as the machine has them: bit-vectors and IEEE floats."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ...ir.nodes import Op
from ...ir.operators import OPERATORS
from ...ir.types import FLOAT_TYPES, Type
from .encoding import Theory

# {s} is s for a signed type and u for an unsigned one.
_BIT_VECTOR = {
    "add": "(bvadd {0} {1})",
    "sub": "(bvsub {0} {1})",
    "mul": "(bvmul {0} {1})",
    "eq": "(= {0} {1})",
    "ne": "(distinct {0} {1})",
    "lt": "(bv{s}lt {0} {1})",
    "le": "(bv{s}le {0} {1})",
    "gt": "(bv{s}gt {0} {1})",
    "ge": "(bv{s}ge {0} {1})",
    "min": "(ite (bv{s}lt {0} {1}) {0} {1})",
    "max": "(ite (bv{s}gt {0} {1}) {0} {1})",
    "abs": "(ite (bv{s}lt {0} {zero}) (bvneg {0}) {0})",
    "absd": "(ite (bv{s}lt {0} {1}) (bvsub {1} {0}) (bvsub {0} {1}))",
    "bitwise_and": "(bvand {0} {1})",
    "bitwise_or": "(bvor {0} {1})",
    "bitwise_xor": "(bvxor {0} {1})",
    "bitwise_not": "(bvnot {0})",
}
_UNSIGNED = _BIT_VECTOR | {
    "div": "(ite (= {1} {zero}) {zero} (bvudiv {0} {1}))",
    "mod": "(ite (= {1} {zero}) {zero} (bvurem {0} {1}))",
    "shift_left": "(bvshl {0} {1})",
    "shift_right": "(bvlshr {0} {1})",
}
# Euclidean division of a negative a by a positive b is ~(~a / b), so one unsigned divider serves.
_DIVIDED = (
    "(let ((sign (bvashr {0} {top})) (size (ite (bvslt {1} {zero}) (bvneg {1}) {1}))) "
    "(let ((q (bvxor sign (bvudiv (bvxor sign {0}) size))) (r (bvurem (bvxor sign {0}) size))) "
    "(ite (= {1} {zero}) {zero} %s)))"
)
_SIGNED = _BIT_VECTOR | {
    "div": _DIVIDED % "(ite (bvslt {1} {zero}) (bvneg q) q)",
    "mod": _DIVIDED % "(ite (bvslt {0} {zero}) (bvadd size (bvnot r)) r)",
    "shift_left": "(ite (bvslt {1} {zero}) (bvashr {0} (bvneg {1})) (bvshl {0} {1}))",
    "shift_right": "(ite (bvslt {1} {zero}) (bvshl {0} (bvneg {1})) (bvashr {0} {1}))",
}
_IEEE = {
    **{name: f"(fp.{name} RNE {{0}} {{1}})" for name in ("add", "mul", "div")},
    "sub": "(fp.add RNE {0} (fp.neg {1}))",
    "mod": "(fp.sub RNE {0} (fp.mul RNE {1} (fp.roundToIntegral RTN (fp.div RNE {0} {1}))))",
    "fma": "(fp.fma RNE {0} {1} {2})",
    "sqrt": "(fp.sqrt RNE {0})",
    "eq": "(fp.eq {0} {1})",
    "ne": "(not (fp.eq {0} {1}))",
    "lt": "(fp.lt {0} {1})",
    "le": "(fp.leq {0} {1})",
    "gt": "(fp.lt {1} {0})",
    "ge": "(fp.leq {1} {0})",
    "min": "(ite (fp.lt {0} {1}) {0} {1})",
    "max": "(ite (fp.lt {1} {0}) {0} {1})",
    "abs": "(fp.abs {0})",
    "absd": "(fp.abs (fp.sub RNE {0} {1}))",
    "floor": "(fp.roundToIntegral RTN {0})",
    "ceil": "(fp.roundToIntegral RTP {0})",
    "trunc": "(fp.roundToIntegral RTZ {0})",
    "round": "(fp.roundToIntegral RNE {0})",
    "is_nan": "(fp.isNaN {0})",
    "is_inf": "(fp.isInfinite {0})",
    "is_finite": "(not (or (fp.isNaN {0}) (fp.isInfinite {0})))",
}
# Halide promises no particular rounding for these, so all that is known of them is that they are functions.
APPROXIMATE = frozenset(name for name, each in OPERATORS.items() if set(each.domain) <= set(FLOAT_TYPES)) - _IEEE.keys()


class BitVectors(Theory):
    """An int32 or int64 that overflows wraps here, so its value means something only where it doesn't fail."""

    def sort(self, type_: Type) -> str:
        return f"(_ BitVec {type_.bits})"

    def constant(self, type_: Type, value: int | float) -> str:
        return f"#x{int(value) % (1 << type_.bits):0{type_.bits // 4}x}"

    def apply(self, name: str, type_: Type, args: Sequence[str]) -> str:
        zero, one, top = (self.constant(type_, value) for value in (0, 1, type_.bits - 1))
        if name == "shift_left" and 0 < self.values.get(args[1], 0) < type_.bits:  # z3 can distribute a product
            return f"(bvmul {args[0]} {self.constant(type_, 1 << int(self.values[args[1]]))})"
        if template := (_SIGNED if type_.is_signed else _UNSIGNED).get(name):
            return template.format(*args, s="s" if type_.is_signed else "u", zero=zero, top=top)
        is_set = [f"(= ((_ extract {bit} {bit}) {args[0]}) #b1)" for bit in range(type_.bits)]
        if name == "popcount":
            return f"(bvadd {' '.join(f'(ite {bit} {one} {zero})' for bit in is_set)})"
        order = {"count_leading_zeros": is_set[::-1], "count_trailing_zeros": is_set}[name]
        cases = "".join(f"(ite {bit} {self.constant(type_, count)} " for count, bit in enumerate(order))
        return cases + self.constant(type_, type_.bits) + ")" * type_.bits

    def convert(self, node: Op, operand: str, integers: Theory) -> str:
        source = node.args[0].type
        if node.type.bits <= source.bits:
            return f"((_ extract {node.type.bits - 1} 0) {operand})"
        return f"((_ {'sign' if source.is_signed else 'zero'}_extend {node.type.bits - source.bits}) {operand})"

    def fails(self, name: str, type_: Type, args: Sequence[str], result: str) -> str | None:
        if not type_.is_index or name not in ("add", "sub", "mul", "div"):
            return None
        if name == "div":
            return f"(and (= {args[0]} {self.constant(type_, type_.lowest)}) (= {args[1]} {self.constant(type_, -1)}))"
        a, b, wrapped = (f"((_ sign_extend {type_.bits if name == 'mul' else 1}) {term})" for term in (*args, result))
        return f"(distinct (bv{name} {a} {b}) {wrapped})"


class Floats(Theory):
    """SMT-LIB has one NaN, and its `=` tells -0.0 from 0.0: just what a rule must preserve."""

    def sort(self, type_: Type) -> str:
        return f"(_ FloatingPoint {_layout(type_)})"

    def constant(self, type_: Type, value: int | float) -> str:
        bits = int(np.array(value, type_.dtype).view(f"uint{type_.bits}"))
        return f"((_ to_fp {_layout(type_)}) (_ bv{bits} {type_.bits}))"

    def apply(self, name: str, type_: Type, args: Sequence[str]) -> str | None:
        # These identities of IEEE arithmetic would each cost z3 seconds, at the level of gates.
        if name in ("mul", "div"):
            for factor, other in (args[::-1], args)[: 1 + (name == "mul")]:
                value = self.values.get(factor, 0)
                if abs(value) == 1:
                    return other if value == 1 else f"(fp.neg {other})"
                if abs(math.frexp(value)[0]) == 0.5 and 2**-100 < abs(value) < 2**100:
                    scale = value if name == "mul" else 1 / value
                    return _IEEE["mul"].format(other, self.constant(type_, scale))
        return _IEEE[name].format(*args) if name in _IEEE else None

    def convert(self, node: Op, operand: str, integers: Theory) -> str | None:
        source, target = node.args[0].type, node.type
        if source.is_float and target.is_float:
            return f"((_ to_fp {_layout(target)}) RNE {operand})"
        if not isinstance(integers, BitVectors):
            return None
        if target.is_float:
            if node.op == "reinterpret":
                return f"((_ to_fp {_layout(target)}) {operand})"
            return f"((_ {'to_fp' if source.is_signed else 'to_fp_unsigned'} {_layout(target)}) RNE {operand})"
        if node.op == "reinterpret":  # of a NaN, the bits of any NaN
            bits = self.script.declare(integers.sort(target))
            self.script.assume(f"(= {operand} ((_ to_fp {_layout(source)}) {bits}))")
            return bits
        zero, lowest, highest = (integers.constant(target, value) for value in (0, target.lowest, target.highest))
        return (
            f"(ite (fp.isNaN {operand}) {zero} "
            f"(ite (fp.leq {operand} {self.constant(source, float(target.lowest))}) {lowest} "
            f"(ite (fp.geq {operand} {self.constant(source, float(target.highest + 1))}) {highest} "
            f"((_ fp.to_{'s' if target.is_signed else 'u'}bv {target.bits}) RTZ {operand}))))"
        )


def _layout(type_: Type) -> str:
    return "8 24" if type_.bits == 32 else "11 53"
