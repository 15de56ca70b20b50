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
