"""What operators cost on each kind of device, in plain operators such as a sum. The GPU's figures are estimates."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from ..ir.errors import HalideError
from ..ir.operators import APPROXIMATIONS, OPERATORS
from ..ir.types import Type
from ..plugins import Plugin

_ByWidth = Mapping[int, float]  # by the bits of a lane


class NodeInfo(NamedTuple):
    """What a cost function is told of a node."""

    op: str  # "add", "select", "const", "var" and so on
    type: str  # of its result's elements: "i32", "f32", "bool"; "none" for a statement
    constants: tuple[int | float | None, ...]  # for each operand, its value if it is a constant


@dataclass(frozen=True)
class CostModel:
    """An operator costs `default` unless it is listed. `by_constant` applies if its last operand is a constant."""

    operators: Mapping[str, float]
    by_constant: Mapping[str, float]
    default: float = 1

    def cost(self, op: str, ends_in_constant: bool) -> float:
        listed = self.by_constant if ends_in_constant and op in self.by_constant else self.operators
        return listed.get(op, self.default)

    def of(self, node: NodeInfo) -> float:
        return self.cost(node.op, bool(node.constants) and node.constants[-1] is not None)

    def __hash__(self) -> int:
        return hash((frozenset(self.operators.items()), self.default))


class CostFunction:
    """A user's function, with the answers that it has given. What was made with it holds while those do."""

    def __init__(self, plugin: Plugin) -> None:
        self.plugin = plugin
        self._answers: dict[NodeInfo, float] = {}

    def of(self, node: NodeInfo) -> float:
        if node not in self._answers:
            cost = self.plugin(node)
            if not isinstance(cost, Real) or not math.isfinite(cost):
                raise HalideError(f"the cost function gave {cost!r} for {node}; expected a finite number")
            self._answers[node] = float(cost)
        return self._answers[node]

    @property
    def has_changed(self) -> bool:
        """Whether it would now answer otherwise, as when it reads a variable that has been set since."""
        return any(self.plugin(node) != cost for node, cost in self._answers.copy().items())


Cost = CostModel | CostFunction


@dataclass(frozen=True)
class TypedCosts:
    """Costs that depend on the types, for selection. Each is in plain operators of its own width."""

    plain: _ByWidth  # what one of those costs
    shift: _ByWidth
    product: _ByWidth
    quotient_by_constant: _ByWidth
    quotient: _ByWidth
    widening: float
    narrowing: float
    of_floats: Mapping[str, float]

    def unit(self, *types: Type) -> float:
        """The cost of a plain operator on the widest of these."""
        return self.plain[max(8, *(type_.bits for type_ in types))]

    def cost(self, op: str, result: Type, operand: Type, constant: int | None) -> float:
        """`operand` is the type of the last operand, and `constant` its value if it is a constant integer."""
        bits = max(result.bits, operand.bits, 8)
        is_shift = op in ("shift_left", "shift_right") or (constant is not None and constant.bit_count() == 1)
        match op:
            case _ if op in _FREE or op == "reinterpret":
                count: float = 0
            case "cast" if result.is_float:  # by way of int32
                count = 1 + self.widening * (operand.bits < 32)
            case "cast" if operand.is_float:
                count = _SATURATION
            case "cast":
                count = self.widening * (result.bits > operand.bits) + self.narrowing * (result.bits < operand.bits)
            case _ if operand.is_float:
                count = self.of_floats.get(op, 1)
            case "mul" | "div" | "mod" | "shift_left" | "shift_right" if is_shift:
                count = self.shift[bits]
            case "mul":
                count = self.product[bits]
            case "div" | "mod":
                count = (self.quotient if constant is None else self.quotient_by_constant)[bits]
                count += _SIGN_OF_QUOTIENT * result.is_signed + (self.product[bits] + 1) * (op == "mod")
            case _:
                count = _COMPOSED.get(op, 1)
        return count * self.plain[bits]


@dataclass(frozen=True)
class StatedCosts(TypedCosts):
    """A user's costs in the place of a device's, each in plain operators on 32 bits."""

    stated: Cost

    def cost(self, op: str, result: Type, operand: Type, constant: int | None) -> float:
        constants = (*[None] * (OPERATORS[op].arity - 1), constant)
        return self.stated.of(NodeInfo(op, result.element.short_name, constants)) * self.plain[32]


@dataclass(frozen=True)
class DeviceCosts:
    untyped: CostModel  # for the simplifier
    scalars: TypedCosts
    vectors: TypedCosts


def _by_width(*costs: float) -> _ByWidth:
    return dict(zip((8, 16, 32, 64), costs, strict=True))


_LEAVES = {"const": 0, "var": 0}
_FREE = _LEAVES | dict.fromkeys(("likely", "likely_if_innermost", "strict_float"), 0)
_COMPOSED = {"absd": 3, "count_trailing_zeros": 4}
_SATURATION, _SIGN_OF_QUOTIENT = 4, 3
_EVEN = _by_width(1, 1, 1, 1)
_APPROXIMATIONS = dict.fromkeys(APPROXIMATIONS, 14)
_RARE = ("tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")

_CPU_FUNCTIONS = {"sqrt": 8, "exp": 20, "log": 28, "pow": 64, "sin": 48, "cos": 48} | dict.fromkeys(_RARE, 80)
_CPU_FUNCTIONS |= _APPROXIMATIONS
_CPU_FLOATS = _CPU_FUNCTIONS | {"div": 6, "mod": 9, "absd": 2}
_CPU = DeviceCosts(
    CostModel(
        _FREE | _CPU_FUNCTIONS | {"mul": 2, "fma": 2, "div": 16, "mod": 18, "select": 1.5},
        {"mul": 1.5, "div": 4, "mod": 6},
    ),
    TypedCosts(
        plain=_EVEN,
        shift=_EVEN,
        product=_by_width(2, 2, 2, 2),
        quotient_by_constant=_by_width(3, 3, 3, 4),
        quotient=_by_width(16, 16, 16, 24),
        widening=0.25,
        narrowing=0.25,
        of_floats=_CPU_FLOATS,
    ),
    # A lane of half the width takes half the time. There are no 8-bit products or shifts, and no high half of a
    # 64-bit product.
    TypedCosts(
        plain=_by_width(1, 2, 4, 8),
        shift=_by_width(2, 1, 1, 1),
        product=_by_width(6, 1, 2, 3),
        quotient_by_constant=_by_width(8, 2, 6, 30),
        quotient=_by_width(80, 40, 40, 80),
        widening=1,
        narrowing=1.5,
        of_floats=_CPU_FLOATS,
    ),
)

# A GPU multiplies as fast as it adds, has units for the common functions, and builds division from many steps.
# It computes a vector a lane at a time, in registers of 32 bits.
_GPU_FUNCTIONS = dict.fromkeys(("sqrt", "exp", "log", "sin", "cos"), 4) | dict.fromkeys(("pow", *_RARE), 16)
_GPU_FUNCTIONS |= _APPROXIMATIONS
_GPU_LANE = TypedCosts(
    plain=_by_width(1, 1, 1, 2),
    shift=_EVEN,
    product=_by_width(1, 1, 2, 4),
    quotient_by_constant=_by_width(2, 2, 4, 10),
    quotient=_by_width(12, 12, 24, 50),
    widening=0.25,
    narrowing=0.25,
    of_floats=_GPU_FUNCTIONS | {"div": 8, "mod": 11},
)
_GPU = DeviceCosts(CostModel(_FREE | _GPU_FUNCTIONS | {"div": 24, "mod": 26}, {"div": 4, "mod": 6}), *[_GPU_LANE] * 2)

DEVICE_COSTS = {"cpu": _CPU, "other_cpu": _CPU, "gpu": _GPU}
SIZE, CPU = CostModel(_LEAVES, {}), _CPU.untyped
COST_MODELS = {"size": SIZE, "cpu": CPU, "gpu": _GPU.untyped}
