"""What an integer operator costs in a CPU's vectors: about its instructions, times the bytes of a lane."""

from __future__ import annotations

from ..ir.types import Type

# By the width of a lane in bits. CPUs have no 8-bit products or shifts, and no high half of a 64-bit product.
_SHIFT = {8: 2, 16: 1, 32: 1, 64: 1}
_PRODUCT = {8: 6, 16: 1, 32: 2, 64: 3}
_QUOTIENT_BY_CONSTANT = {8: 8, 16: 2, 32: 6, 64: 30}
_QUOTIENT = {8: 80, 16: 40, 32: 40, 64: 80}
_SIGN_OF_QUOTIENT = 3


def lane_cost(op: str, result: Type, operand: Type, constant: int | None) -> float:
    """`operand` is the type of the last operand, and `constant` its value if it has one."""
    bits = max(result.bits, operand.bits, 8)
    is_shift = op in ("shift_left", "shift_right") or (constant is not None and constant.bit_count() == 1)
    match op:
        case "const" | "var":
            instructions: float = 0
        case "cast" if result.is_float:  # by way of int32
            instructions = 1 + (operand.bits < 32)
        case "cast":
            instructions = 0 if result.bits == operand.bits else 1 if result.bits > operand.bits else 1.5
        case "mul" | "div" | "mod" | "shift_left" | "shift_right" if is_shift:
            instructions = _SHIFT[bits]
        case "mul":
            instructions = _PRODUCT[bits]
        case "div" | "mod":
            instructions = (_QUOTIENT if constant is None else _QUOTIENT_BY_CONSTANT)[bits]
            instructions += _SIGN_OF_QUOTIENT * result.is_signed + (_PRODUCT[bits] + 1) * (op == "mod")
        case "absd":
            instructions = 3
        case _:
            instructions = 1
    return instructions * bits / 8
