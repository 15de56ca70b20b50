"""Tallies the terms of int32 and int64 sums, to tell which of them `linear.egg` may spell in fewer operators."""

from __future__ import annotations

from collections.abc import Iterable
from math import gcd
from typing import NamedTuple, cast

from ...ir.nodes import Const, Expr, Node, Op
from ...ir.traversal import children, walk
from .samples import is_open

CHOICES = ("min", "max", "select")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_TAKING_OFFSETS = ("cast", "div", *CHOICES)  # a constant may move between them and the sum around


class Tally(NamedTuple):
    terms: dict[Expr, int]  # each atom, and how often it is added; 0 if it cancels
    constant: int
    operators: int  # as it is written
    parts: tuple[Node, ...] = ()  # those operators

    @property
    def fewest_operators(self) -> int:
        factors = [factor for factor in self.terms.values() if factor]
        products = len({abs(factor) for factor in factors} - {1})
        starts_at_zero = bool(factors) and not self.constant and all(factor == -1 for factor in factors)
        return max(len(factors) + bool(self.constant) - 1, 0) + products + starts_at_zero


class Sums:
    def __init__(self) -> None:
        self._tallies: dict[Node, Tally] = {}

    def tally(self, root: Expr) -> Tally:
        known = self._tallies
        if root not in known:
            for node in walk(root, below=lambda node: children(node) if node not in known and _is_ring(node) else ()):
                if node not in known:
                    known[node] = self._tallied(cast(Expr, node))
        return known[root]

    def is_sum(self, node: Node) -> bool:
        """Whether it adds, subtracts, or multiplies by a constant."""
        return _is_ring(node) and bool(self.tally(cast(Expr, node)).operators)

    def with_operands(self, node: Op) -> list[Node]:
        """An operator, and the operators of the sums that are its operands."""
        return [node, *(part for operand in node.args if operand.type.is_index for part in self.tally(operand).parts)]

    def may_shorten(self, root: Expr) -> bool:
        tally = self.tally(root)
        return tally.fewest_operators < tally.operators

    def entangled(self, tallies: Iterable[Tally]) -> list[Op]:
        """The atoms of these sums that have a term in common with the sums, or with one another, or a constant."""
        tallies = list(tallies)
        atoms = dict.fromkeys(atom for tally in tallies for atom in tally.terms)
        has_constant = any(tally.constant for tally in tallies)
        holders: dict[Expr, Op] = {}
        found: list[Op] = []
        for atom in atoms:
            if isinstance(atom, Op) and is_open(atom):
                inside = self._operands(atom)
                offsets = [each.constant for each in inside[: 1 if atom.op == "div" else None]]
                if has_constant and atom.op in _TAKING_OFFSETS and offsets and all(offsets):
                    found.append(atom)
                for term in (term for each in inside for term in each.terms):
                    # No term leaves a product, or one side of a choice, but by a rule that matches as it is written.
                    if (term in atoms and atom.op not in (*CHOICES, "mul")) or holders.setdefault(
                        term, atom
                    ) is not atom:
                        found += [atom, holders.get(term, atom)]
        return found

    def may_regroup(self, node: Op) -> bool:
        """Whether terms or factors may move out of an operator's operands, or from one of them to the other."""
        operands = self._operands(node)
        if node.op in ("div", "mod") and operands and not operands[1].terms:
            divisor, terms = operands[1].constant, operands[0].terms
            is_nested = any(isinstance(atom, Op) and atom.op in ("div", "mod") for atom in terms)
            has_factor = any(gcd(factor, divisor) > 1 for factor in terms.values())
            has_multiple = node.op == "mod" and gcd(offset := operands[0].constant, divisor) == abs(divisor) <= abs(
                offset
            )
            return is_nested or has_factor or has_multiple or abs(divisor) < 2
        if len(operands) != 2 or node.op not in (*COMPARISONS, *CHOICES):
            return False
        left, right = operands
        if not left.terms.keys().isdisjoint(right.terms):
            return True
        factors = [*left.terms.values(), *right.terms.values()]
        if node.op not in COMPARISONS:
            is_shared = gcd(*factors) > 1 or left.constant == right.constant != 0
            return bool(left.terms and right.terms) and is_shared
        # A comparison has two sides to hold its terms, and takes an offset of one for free.
        difference = abs(left.constant - right.constant)
        items = len(factors) + (difference > 1 or len(factors) < 2)
        products = len({abs(factor) for factor in factors} - {0, gcd(*factors)})
        return max(items - 2, 0) + products < left.operators + right.operators

    def may_open(self, comparison: Op) -> bool:
        """Whether a rule may take a side apart once the comparison is respelled, as `a < b + 1` is as `a <= b`."""
        atoms = {atom for side in self._operands(comparison) for atom in side.terms}
        return any(
            len(atoms) == 1 or any(not atoms.isdisjoint(inner.terms) for inner in self._operands(atom))
            for atom in atoms
            if isinstance(atom, Op) and atom.op in ("div", "min", "max")
        )

    def _operands(self, node: Op) -> list[Tally]:
        return [self.tally(operand) for operand in node.args if operand.type.is_index]

    def _tallied(self, node: Expr) -> Tally:
        if isinstance(node, Const):
            return Tally({}, int(node.value), 0)
        if not (isinstance(node, Op) and _is_ring(node)):
            return Tally({node: 1}, 0, 0)
        left, right = (self._tallies[operand] for operand in node.args)
        if node.op != "mul":
            factors = 1, 1 if node.op == "add" else -1
        elif not any(right.terms.values()):
            factors = right.constant, 0
        elif not any(left.terms.values()):
            factors = 0, left.constant
        else:
            return Tally({node: 1}, 0, 0)
        terms = {atom: factors[0] * factor for atom, factor in left.terms.items()}
        for atom, factor in right.terms.items():
            terms[atom] = terms.get(atom, 0) + factors[1] * factor
        constant = factors[0] * left.constant + factors[1] * right.constant
        parts = tuple(dict.fromkeys((*left.parts, *right.parts, node)))
        return Tally(terms, constant, len(parts), parts)


def _is_ring(node: Node) -> bool:
    return type(node) is Op and node.type.is_index and node.op in ("add", "sub", "mul")
