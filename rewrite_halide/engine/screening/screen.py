"""Marks the regions of a statement's expressions in which the rules or the analyses may find something."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, cast

from ...ir import build
from ...ir.nodes import TRUE, Const, Expr, Node, Op, Variable
from ...ir.operators import OPERATORS
from ...ir.traversal import children, walk
from ..encoding import operation_of, with_consequences
from ..saturation import Rulebook
from .left_sides import LeftSides, Match
from .samples import Samples, is_open
from .sums import CHOICES, COMPARISONS, Sums

_CONNECTIVES = ("and", "or", "not")
_RING = ("add", "sub", "mul")


class Region(NamedTuple):
    """The operators that the e-graph must see. Their other operands may be variables to it."""

    operators: Collection[Node] = ()
    needs_rules: bool = False  # and not linear forms alone
    needs_assumptions: bool = False
    family: Hashable = None  # if it is not that of its top


class _Signs(NamedTuple):
    """What an operator shows wherever it stands."""

    region: Region | None
    guarded: tuple[Match, ...]  # whose guards depend on the values of wildcards
    is_closed: bool  # it has no leaves but constants


class Screen:
    def __init__(self, book: Rulebook) -> None:
        self.samples, self.sums, self._left_sides = Samples(), Sums(), LeftSides(book)
        self._reserve = book.reserve
        self.free: dict[Node, frozenset[Variable]] = {}  # a memo of free variables
        self._signs: dict[Node, _Signs] = {}
        self._seen: dict[Node, list[tuple[Region, Samples | None]]] = defaultdict(list)
        self._of_sums: dict[Node, Region | None] = {}
        self._found: dict[Samples, dict[Node, Region | None]] = defaultdict(dict)

    def regions(self, exprs: Sequence[Expr], samples: Samples) -> dict[Node, Region]:
        """By the node at the top of each."""
        known, regions = self._found[samples], dict[Node, Region]()
        tops = dict.fromkeys(exprs)  # of the expressions, and of all operands of what is no sum
        is_sum = self.sums.is_sum
        for node in cast(Iterator[Expr], walk(*exprs)):
            if node not in known:
                known[node] = self._region(node, samples, known)
            if (region := known[node]) and not self._was_seen(node, region, samples):
                regions[node] = region
            if children(node) and not is_sum(node):
                tops.update(dict.fromkeys(cast(tuple[Expr, ...], children(node))))
        families: dict[Hashable, list[Expr]] = defaultdict(list)
        for top in tops:
            if top.type.is_index and is_sum(top):
                families[self.family(top)].append(top)
        for family in families.values():
            # Sums that differ by a constant, as the taps of a stencil do, may share all the rest.
            may_share = len({_without_offset(top) for top in family}) > 1
            parts = {top: self.sums.tally(top).parts for top in family}
            found = {top: [self._of_sum(top), *map(regions.get, parts[top])] for top in family}
            if may_share or any(map(any, found.values())):
                new: dict[Node, Region] = {top: joined([Region(parts[top]), *found[top]]) for top in family}
                if may_share or not all(self._was_seen(top, region, samples) for top, region in new.items()):
                    regions |= new
        return regions | self._of_like_quotients([top for top in tops if top.type.is_index], regions)

    def _of_like_quotients(self, tops: list[Expr], regions: dict[Node, Region]) -> dict[Node, Region]:
        """Quotients a constant apart, as `(x - 1)/2` and `(x + 1)/2` are, may become one in all their sums."""
        alike: dict[Hashable, set[Op]] = defaultdict(set)
        for atom in (atom for top in tops for atom in self.sums.tally(top).terms):
            if (
                isinstance(atom, Op)
                and atom.op == "div"
                and isinstance(divisor := atom.args[1], Const)
                and divisor.value
            ):
                terms, constant, *_ = self.sums.tally(atom.args[0])
                alike[frozenset(terms.items()), divisor, constant % divisor.value].add(atom)
        found: dict[Node, Region] = {}
        for key, atoms in alike.items():
            for top in tops if len(atoms) > 1 else ():
                if own := atoms.intersection(self.sums.tally(top).terms):
                    parts = [*self.sums.tally(top).parts, *(p for atom in own for p in self.sums.with_operands(atom))]
                    found[top] = joined([Region(parts), found.get(top), regions.get(top)])._replace(family=key)
        return found

    def seen(self, region: Region, samples: Samples | None) -> None:
        """Note that the e-graph chose these operators together, under these assumptions if it had any."""
        for node in region.operators:
            self._seen[node].append((region, samples))

    def _was_seen(self, node: Node, region: Region, samples: Samples) -> bool:
        def had_enough(theirs: Samples | None) -> bool:
            # What holds at all points, and was not proved under some assumptions, seldom is under others.
            return theirs is samples or (theirs is not None and self._needs_none(node))

        return any(
            earlier.needs_rules >= region.needs_rules
            and all(operator in earlier.operators for operator in region.operators)
            and (not region.needs_assumptions or had_enough(theirs))
            for earlier, theirs in self._seen.get(node, ())
        )

    def _needs_none(self, node: Node) -> bool:
        """Whether the samples that satisfy no assumption show as much of a node as any can."""
        return (
            isinstance(node, Op)
            and node.op in ("min", "max")
            and any(self.samples.of(match.guard).all() for match in self._signs[node].guarded)
        )

    def family(self, node: Expr) -> Hashable:
        """Regions of one family are simplified together, so that what they share counts once."""
        if self.sums.is_sum(node):
            return frozenset(item for item in self.sums.tally(node).terms.items() if item[1])
        return node if node.type.is_index or node.type.is_bool else None

    def _of_sum(self, top: Expr) -> Region | None:
        if top not in self._of_sums:
            atoms = self.sums.entangled([self.sums.tally(top)])
            region = Region([part for atom in atoms for part in self.sums.with_operands(atom)], bool(atoms))
            self._of_sums[top] = region if atoms or self.sums.may_shorten(top) else None
        return self._of_sums[top]

    def _region(self, node: Expr, samples: Samples, known: dict[Node, Region | None]) -> Region | None:
        if isinstance(node, Variable):
            is_settled = not node.type.is_float and samples.has_constant(node)
            return Region((node,), True, True) if is_settled else None
        if not (isinstance(node, Op) and is_open(node)):
            return None
        if node not in self._signs:
            self._signs[node] = self._signs_of(node)
        region, guarded, is_closed = self._signs[node]
        if is_closed:
            return region
        found = [region]
        if self._may_be_settled(node, samples):
            found.append(down_to_leaves(node))
        found += [
            joined([Region(match.operators), down_to_leaves(match.guard)])
            for match in guarded
            if samples.of(match.guard).all()
        ]
        if node.op in _CONNECTIVES or node.op == "select":
            conditions = [each for each in node.args[: 1 if node.op == "select" else None] if known[each]]
            if conditions and (node.op != "select" or samples.is_constant(conditions[0])):
                found.append(Region([node, *conditions], True))
        return self._widened(node, found) if any(found) else None

    def _may_be_settled(self, node: Op, samples: Samples) -> bool:
        """Whether bounds may decide something about it, as far as the samples show."""
        if node.type.is_float or (node.type.is_index and node.op in _RING):
            return False
        if node.op == "mod" and isinstance(node.args[1], Const) and samples.is_constant(build.div(*node.args)):
            return True
        if node.type.is_index and node.op in ("min", "max") and any(map(self._is_shifted_choice, node.args)):
            return True
        if node.op in COMPARISONS and node.args[0].type.is_index and self.sums.may_open(node):
            return True
        return samples.is_constant(node)

    def _is_shifted_choice(self, node: Expr) -> bool:
        """The linear form moves the constants inside, where a rule for nested choices may match."""
        atoms = list(self.sums.tally(node).terms)
        return len(atoms) == 1 and atoms[0] is not node and isinstance(atoms[0], Op) and atoms[0].op in CHOICES

    def _signs_of(self, node: Op) -> _Signs:
        closed = [
            isinstance(each, Const) or (each in self._signs and self._signs[each].is_closed) for each in node.args
        ]
        if all(closed):
            operators = down_to_leaves(node).operators
            return _Signs(Region(operators, not all(map(self.sums.is_sum, operators))), (), True)
        found, guarded = [], []
        for match in self._left_sides.matches(node):
            if any(not (isinstance(leaf, Const) or is_open(leaf)) for leaf in walk(match.guard)):
                guarded.append(match)
            elif match.guard is TRUE or self.samples.of(match.guard).all():
                found.append(Region(match.operators, True))
        if isinstance(node.args[0], Const) and node.args[0].type in OPERATORS[node.op].commutes_on:
            found.append(Region((node,), not self.sums.is_sum(node)))  # constants go to the right
        if (node.op in _CONNECTIVES and any(closed)) or (node.op == "select" and closed[0]):
            found.append(Region((node,), True))
        if node.op == "not" and isinstance(node.args[0], Op) and node.args[0].op == "ne":  # itself a negation
            found.append(Region((node,), True))
        if self._may_come_to_match(node):
            found.append(down_to_leaves(node)._replace(needs_assumptions=not self._reserve.is_large))
        if self.sums.may_regroup(node):
            found.append(Region((node,), True))
        if node.op in (*COMPARISONS, *CHOICES) and node.args[-1].type.is_index:
            sides = [self.sums.tally(side)._replace(constant=0) for side in node.args[-2:]]
            if atoms := self.sums.entangled(sides):
                found.append(Region([node, *atoms], True))
        if not found:
            return _Signs(None, tuple(guarded), False)
        return _Signs(self._widened(node, found), tuple(guarded), False)

    def _may_come_to_match(self, node: Op) -> bool:
        """Whether a rule with no `rounds` setting may match whatever the others and the analyses make of a term.

        Of a large set, some rule starts with any operator, so an index or a condition must match as it is written.
        """
        if not self._reserve or (self._reserve.is_large and (node.type.is_index or node.type.is_bool)):
            return False
        return any(map(self._reserve.has_unbounded_at, with_consequences([operation_of(node)])))

    def _widened(self, node: Op, regions: Iterable[Region | None]) -> Region:
        """With the sums among its operands, and with all the conditions below a condition, or values below a value."""
        region = joined(regions)
        operators = set(region.operators)
        if not node.type.is_index and node.op not in COMPARISONS:
            is_like = _is_condition if node.type.is_bool else _is_value
            operators.update(filter(is_like, walk(node, below=lambda part: children(part) if is_like(part) else ())))
        for operator in list(operators):
            if isinstance(operator, Op):
                operators.update(self.sums.with_operands(operator))
        return region._replace(operators=operators)


def joined(regions: Iterable[Region | None]) -> Region:
    given = [region for region in regions if region]
    return Region(
        set[Node]().union(*(region.operators for region in given)),
        any(region.needs_rules for region in given),
        any(region.needs_assumptions for region in given),
    )


def down_to_leaves(root: Expr) -> Region:
    nodes = walk(root, below=lambda node: children(node) if is_open(node) else ())
    return Region(list(filter(is_open, nodes)), True, True)


def _is_condition(node: Node) -> bool:
    return isinstance(node, Op) and is_open(node) and node.type.is_bool


def _is_value(node: Node) -> bool:
    return isinstance(node, Op) and is_open(node) and not node.type.is_index


def _without_offset(node: Expr) -> Expr:
    is_offset = isinstance(node, Op) and node.op in ("add", "sub") and isinstance(node.args[1], Const)
    return cast(Op, node).args[0] if is_offset else node
