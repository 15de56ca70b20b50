"""The sides and the guard of a rule that has vectors or loads, as egglog facts and terms."""

from __future__ import annotations

from functools import partial
from typing import cast

from ...ir.limits import MAX_LANES
from ...ir.nodes import Call, Expr, Load, Op, Shuffle
from ...ir.traversal import walk
from ...ir.types import I32
from ...rules.language import ONE_LANE, Instance, Shape, is_constant_wildcard, vector_form
from .patterns import Compiler, conjuncts, is_constant
from .schema import listed
from .vectors import FIELD_BITS, FIELD_MASK, LANE_BITS, SCALAR_MASK, as_slice, interleaving, word_of


class ShapedCompiler(Compiler):
    """`w` is the context of the scalars, and each count of lanes has a variable for its own."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._shape = shape
        self._contexts = {cast(Expr, ONE_LANE): "w"}
        self._buffers: dict[str, str] = {}
        self._slices: dict[tuple[Expr, ...], str] = {}
        self._is_matching = True
        self._ranges: list[str] = []  # facts that wait until the match has bound their variables

    def match(self, instance: Instance) -> None:
        for count in map(self.lanes_of, cast(list[Expr], walk(instance.lhs))):
            if is_constant_wildcard(count):
                self.name(count)
        super().match(instance)
        self._is_matching = False
        self.early += self._ranges
        # The checker proves what is owed, but a rule may be run unchecked.
        for condition in (*conjuncts(self._shape.given), *conjuncts(self._shape.owed)):
            self.require(condition)

    def lanes_of(self, expr: Expr) -> Expr:
        return self._shape.lanes.get(expr, ONE_LANE)

    def context(self, lanes: Expr) -> str:
        if lanes not in self._contexts:
            count = self.value(lanes)
            name = self._contexts[lanes] = f"w{len(self._contexts)}"
            if self._is_matching:
                self.early += [f"(= w (& {name} {SCALAR_MASK}))", f"(= {count} (+ (>> {name} {LANE_BITS}) 1))"]
            else:
                number = f"(= {name} (+ w (<< (- {count} 1) {LANE_BITS})))"
                self.facts_for(lanes).extend([f"(<= 1 {count})", f"(<= {count} {MAX_LANES})", number])
        return self._contexts[lanes]

    def value(self, expr: Expr) -> str:
        """A wildcard of another integer type stands for a count wherever both types hold it."""
        if not (isinstance(expr, Op) and expr.op == "cast" and expr.type == I32 and expr.args[0].type.is_integer):
            return super().value(expr)
        if expr not in self.values:
            (operand,) = expr.args
            name = self.values[expr] = self.value(operand)
            low, high = max(operand.type.lowest, I32.lowest), min(operand.type.highest, I32.highest)
            facts = self._ranges if self._is_matching else self.facts_for(operand)
            facts += [f"(<= {low} {name})", f"(<= {name} {high})"]
        return self.values[expr]

    def match_term(self, lhs: Expr) -> None:
        super().match_term(lhs)
        # Where no count says otherwise, `w` could be the context of vectors.
        self.early.append(f"(<= w {SCALAR_MASK})")

    def term(self, expr: Expr, lanes: Expr, *, computes: bool = True, folds: bool = False) -> str:
        if is_constant(expr):
            return super().term(expr, lanes, computes=computes, folds=folds)
        term, own = partial(self.term, computes=computes, folds=folds), self.lanes_of(expr)
        if own is ONE_LANE and lanes is not ONE_LANE:
            return self._node("Broadcast", expr, lanes, self.value(lanes), term(expr, own))
        if isinstance(expr, Load):
            buffer = self._buffers.setdefault(expr.name, f"buffer{len(self._buffers)}")
            return self._node("Load", expr, own, buffer, term(expr.index, own))
        if isinstance(expr, Shuffle):
            return self._shuffle(expr, [term(vector, self.lanes_of(vector)) for vector in expr.vectors])
        if not (isinstance(expr, Call) and (form := vector_form(expr))):
            return super().term(expr, own, computes=computes, folds=folds)
        if form == "interleave":
            return self._node("Interleave", expr, own, listed([term(arg, cast(Op, own).args[0]) for arg in expr.args]))
        if form == "slice":
            vector, *numbers = expr.args
            return self._node("Slice", expr, own, self._slice(*numbers), term(vector, self.lanes_of(vector)))
        return self._node(form.capitalize(), expr, own, self.value(own), *(term(a, ONE_LANE) for a in expr.args[:-1]))

    def _node(self, table: str, expr: Expr, lanes: Expr, *cells: str) -> str:
        return f'({table} {self.context(lanes)} "{expr.type.short_name}" {" ".join(cells)})'

    def _slice(self, *numbers: Expr) -> str:
        """The variable that holds a slice's first lane, stride and count."""
        if numbers not in self._slices:
            first, stride, count = map(self.value, numbers)
            name = self._slices[numbers] = f"slice{len(self._slices)}"
            if self._is_matching:
                self.early += [
                    f"(= {first} (& {name} {FIELD_MASK}))",
                    f"(= {count} (& (>> {name} {FIELD_BITS}) {FIELD_MASK}))",
                    f"(= {stride} (>> {name} {2 * FIELD_BITS}))",
                ]
            else:
                packed = f"(+ {first} (+ (* {count} {1 << FIELD_BITS}) (* {stride} {1 << 2 * FIELD_BITS})))"
                self.late.append(f"(= {name} {packed})")
        return self._slices[numbers]

    def _shuffle(self, shuffle: Shuffle, vectors: list[str]) -> str:
        own, picks = self.lanes_of(shuffle), shuffle.indices
        if found := as_slice(len(vectors), picks):
            return self._node("Slice", shuffle, own, str(found.number), *vectors)
        each = len(picks) // len(vectors)
        if picks == interleaving(len(vectors), each):
            # These picks are an interleaving if each vector has so many lanes.
            names = [f"v{position}" for position in range(len(vectors))]
            plain, woven = f'(Shuffle w t "{word_of(picks)}" {listed(names)})', f"(Interleave w t {listed(names)})"
            counts = " ".join(f"(typed {name} in-{name} t) (= {each - 1} (>> in-{name} {LANE_BITS}))" for name in names)
            self.helpers |= dict.fromkeys(
                f"((= e {old}) {counts}) ((union e {new}))" for old, new in ((plain, woven), (woven, plain))
            )
        return self._node("Shuffle", shuffle, own, f'"{word_of(picks)}"', listed(vectors))
