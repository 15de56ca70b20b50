"""Asks z3 about terms, with each reduction as an unknown function of its min and its extent."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from ....ir.nodes import Call, CallKind, Expr, Reduce
from ....ir.traversal import walk
from ....ir.types import Type
from ...smt.bits import Floats
from ...smt.encoding import Encoding, Theory, all_of
from ...smt.numbers import LooseIntegers, OpaqueFloats, Reals
from ...smt.solver import Solver
from .terms import REAL, RETYPED, SAME, unbound

_STEPS, _FLOAT_STEPS = 100_000, 1_000_000


class _TermEncoding(Encoding):
    def __init__(self, floats: type[Theory]) -> None:
        super().__init__(LooseIntegers, floats)
        self._bodies: dict[tuple[str, str, Expr], int] = {}

    def term(self, expr: Expr) -> str:
        for node in walk(expr, below=lambda node: () if node in self.terms else unbound(node)):
            if node not in self.terms:
                self.terms[node] = self._define(cast(Expr, node), [self.terms[each] for each in unbound(node)])
        return self.terms[expr]

    def _define(self, node: Expr, args: list[str]) -> str:
        if isinstance(node, Call) and node.kind is CallKind.INTRINSIC:
            own = {RETYPED: args[0], SAME: f"(= {' '.join(args)})"}
            return own.get(node.name) or cast(str, self.floats.fails(node.name, REAL, args, ""))
        if isinstance(node, Reduce):
            key = f"reduction {self._bodies.setdefault((node.op, node.name, node.body), len(self._bodies))}"
        elif isinstance(node, Call):
            key = f"function {node.name}"
        else:
            return super()._define(node, args)
        sort = self.sort(node.type)
        return self.script.define(sort, self.script.uninterpreted(key, ["Int"] * len(args), sort, args))


def _types(terms: Sequence[Expr]) -> set[Type]:
    return {cast(Expr, node).type for node in walk(*terms, below=unbound)}


def has_floats(term: Expr) -> bool:
    """Whether it has some that are not read as reals."""
    return any(each.is_float for each in _types([term]) - {REAL})


def is_impossible(facts: Sequence[Expr], solver: Solver, as_bits: bool) -> bool:
    """Whether the facts cannot all hold. Unless floats are taken `as_bits`, their operators are only functions."""
    encoding = _TermEncoding(Floats if as_bits else Reals if REAL in _types(facts) else OpaqueFloats)
    steps = _FLOAT_STEPS if as_bits else _STEPS
    return solver.ask(encoding, all_of(map(encoding.term, facts)), steps, {}).is_impossible
