"""Random arithmetic on x, y and z, of the kind that bounds inference makes."""

from __future__ import annotations

from ...ir import build
from ...ir.nodes import Expr, Variable
from ...ir.types import I32, Type
from ..chance import Chance


class IndexArithmetic:
    """Parts are used again, since unrelated ones cancel too seldom."""

    def __init__(self, chance: Chance, type_: Type = I32, awkward_share: float = 0) -> None:
        self.chance, self.type, self._awkward_share = chance, type_, awkward_share
        self.variables: list[Expr] = [Variable(type_, name + f"_{type_.short_name}" * (type_ != I32)) for name in "xyz"]
        self.parts = list(self.variables)

    def question(self) -> Expr:
        self.parts, depth = list(self.variables), self.chance.randint(1, 3)
        return self._number(depth + 1) if self.chance.happens(0.5) else self._condition(depth)

    def assumption(self) -> Expr:
        chance, self.parts = self.chance, list(self.variables)
        least = max(self.type.lowest, -9)
        bounds = [build.ge(each, chance.randint(least, 1)) for each in self.variables if chance.happens(0.5)]
        bounds += [build.le(each, chance.randint(2, 11)) for each in self.variables if chance.happens(0.5)]
        return build.all_of([*bounds, self._condition(1)])

    def _constant(self) -> Expr:
        draw = self.chance.awkward if self.chance.happens(self._awkward_share) else self.chance.modest
        return build.const(self.type, draw(self.type))

    def _number(self, depth: int) -> Expr:
        chance = self.chance
        if depth <= 0:
            return chance.choice(self.parts) if chance.happens(0.85) else self._constant()
        a, b = (self._number(depth - chance.randint(1, 2)) for _ in range(2))
        if chance.happens(0.08):
            made = build.select(self._condition(depth - 2), a, b)
        elif chance.happens(0.45):
            made = build.op(chance.one_of("add", "add", "mul", "mul", "div", "div", "mod"), a, self._constant())
        else:
            made = build.op(chance.one_of(*("add", "sub", "min", "max") * 4, "mul", "div", "mod"), a, b)
        self.parts.append(made)
        return made

    def _condition(self, depth: int) -> Expr:
        chance = self.chance
        if depth > 1 and chance.happens(0.35):
            both = build.op(chance.one_of("and", "or"), self._condition(depth - 1), self._condition(depth - 1))
            return build.not_(both) if chance.happens(0.2) else both
        return build.op(chance.one_of("lt", "le", "gt", "ge", "eq", "ne"), self._number(depth), self._number(depth - 1))
