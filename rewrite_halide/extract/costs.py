"""Cost models, as data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class CostModel:
    """An operator costs `default` unless it is listed. `by_constant` applies if its last operand is a constant."""

    operators: Mapping[str, float]
    by_constant: Mapping[str, float]
    default: float = 1

    def cost(self, op: str, ends_in_constant: bool) -> float:
        listed = self.by_constant if ends_in_constant and op in self.by_constant else self.operators
        return listed.get(op, self.default)


_LEAVES = {"const": 0, "var": 0}

SIZE = CostModel(_LEAVES, {})
DEVICE = CostModel({**_LEAVES, "mul": 2, "div": 16, "mod": 18, "select": 1.5}, {"mul": 1.5, "div": 4, "mod": 6})

# A GPU multiplies as fast as it adds, has units for the common functions, and builds division from many steps.
_SPECIAL = ("sqrt", "exp", "log", "sin", "cos")
_COMPOSED = ("pow", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh")
GPU = CostModel(
    {**_LEAVES, "div": 24, "mod": 26, **dict.fromkeys(_SPECIAL, 4), **dict.fromkeys(_COMPOSED, 16)},
    {"div": 4, "mod": 6},
)

COST_MODELS = {"size": SIZE, "cpu": DEVICE, "gpu": GPU}
