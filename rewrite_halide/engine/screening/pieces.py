"""Cuts the marked regions out of a statement, under names that make equal questions equal, and puts answers back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple, cast

from ...ir.nodes import Call, Const, Expr, Load, Node, Stmt, Variable
from ...ir.traversal import children, count_nodes, fold, walk, with_children
from ..encoding import Scope
from .outlines import Outline, outline_of, with_respellings
from .samples import Samples, is_open
from .screen import Region, Screen, down_to_leaves, joined


class Piece(NamedTuple):
    """Expressions whose variables are numbered. It is the same wherever the same question comes up."""

    roots: tuple[Expr, ...]
    bound: tuple[str, ...]  # outermost first
    assumptions: tuple[Expr, ...]
    data: frozenset[str]
    needs_rules: bool

    @property
    def scope(self) -> Scope:
        return Scope({name: level for level, name in enumerate(self.bound, 1)}, self.assumptions, self.data)

    def size(self) -> int:
        return count_nodes(*self.roots, *self.assumptions)

    def outline(self) -> Outline:
        return with_respellings(outline_of(self.roots))


class _Cut(NamedTuple):
    piece: Piece
    position: int  # among its roots
    leaves: dict[Node, Node]  # what each of its variables stands for
    samples: Samples | None  # of its assumptions, if it needed them


class Cuts:
    """The pieces of one statement, whose own statements are left alone."""

    def __init__(self, stmt: Stmt, scope: Scope, screen: Screen, samples: Samples, regions: dict[Node, Region]) -> None:
        self._samples = samples
        self._stmt, self._scope, self._screen, self._regions = stmt, scope, screen, regions
        self._origins: dict[Node, tuple[int, bool]] = {}
        self._whole: dict[Node, Region] = {}
        roots = [cast(Expr, node) for node in walk(stmt, below=self._below) if node in regions]
        self._cuts = {root: cut for family in self._families(roots) for root, cut in self._cut(family).items()}

    @property
    def pieces(self) -> list[Piece]:
        return [cut.piece for cut in self._cuts.values()]

    def answered(self, answers: Mapping[Piece, tuple[Expr, ...]]) -> Stmt:
        for each in self._cuts.values():
            self._screen.seen(self._seen_in(each, answers[each.piece]), each.samples)
        if all(answers[piece] == piece.roots for piece in self.pieces):
            return self._stmt
        done: dict[Node, Node] = {}
        for node in walk(self._stmt):
            if cut := self._cuts.get(node):
                leaves = {name: done.get(leaf, leaf) for name, leaf in cut.leaves.items()}
                done[node] = fold(answers[cut.piece][cut.position], with_children, leaves)
            else:
                done[node] = with_children(node, [done[part] for part in children(node)])
        return cast(Stmt, done[self._stmt])

    def _seen_in(self, cut: _Cut, answer: tuple[Expr, ...]) -> Region:
        """The operators of an answer, unless they call for rules that its run lacked."""
        root, piece = answer[cut.position], cut.piece
        if piece.needs_rules and answer != piece.roots and not piece.outline().holds(outline_of([root])):
            return Region()
        nodes = dict(cut.leaves)
        fold(root, with_children, nodes)
        return Region({node for part, node in nodes.items() if children(part)}, piece.needs_rules)

    def _below(self, node: Node) -> list[Node] | tuple[Node, ...]:
        """A region takes in those that start inside it. Those that start at its edge are cut by themselves."""
        if node not in self._regions:
            return children(node)
        parts = [self._regions[node]]
        if self._is_bounded_data(cast(Expr, node)):
            parts.append(down_to_leaves(cast(Expr, node))._replace(needs_assumptions=False))
        shown = {node}.union(*(part.operators for part in parts))
        pending, seen, frontier = [node], {node}, list[Node]()
        while pending:
            for part in children(pending.pop()):
                if part not in seen:
                    seen.add(part)
                    if part in shown and part in self._regions:
                        parts.append(self._regions[part])
                        shown.update(self._regions[part].operators)
                    (pending if part in shown else frontier).append(part)
        self._whole[node] = joined(parts)._replace(operators=seen.difference(frontier))
        return frontier

    def _is_bounded_data(self, node: Expr) -> bool:
        """Whether it is a sum of data that may have bounds. Such a sum is regrouped only where those show it to fit."""
        sums = self._screen.sums
        atoms = [atom for atom, times in sums.tally(node).terms.items() if times] if sums.is_sum(node) else []
        return all(map(is_open, atoms)) and any(self._origin(atom)[1] for atom in atoms)

    def _families(self, roots: list[Expr]) -> list[list[Expr]]:
        """An operator must get one spelling, or it would be computed twice. Only a sum is cheap enough for that.

        So regions that share one go together, and one that is also used outside them is a root of theirs.
        """
        leaders: dict[Hashable, Hashable] = {}

        def leader(key: Hashable) -> Hashable:
            while leaders.setdefault(key, key) != key:
                key = leaders[key]
            return key

        for root in roots:
            costly = [node for node in self._whole[root].operators if not self._screen.sums.is_sum(node)]
            for key in (self._regions[root].family or self._screen.family(root), *costly):
                leaders[leader(key)] = leader(root)
        families: dict[Hashable, dict[Expr, None]] = defaultdict(dict)
        shown: dict[Hashable, set[Node]] = defaultdict(set)
        for root in roots:
            families[leader(root)][root] = None
            shown[leader(root)].update(self._whole[root].operators)
        for node in walk(self._stmt):
            for part in children(node):
                if part in leaders and children(part) and node not in shown[family := leader(part)]:
                    families[family][cast(Expr, part)] = None
        return [list(family) for family in families.values()]

    def _cut(self, roots: list[Expr]) -> dict[Node, _Cut]:
        region = joined(self._whole[root] for root in roots if root in self._whole)
        names: dict[Node, Node] = {}
        shown = set(region.operators)

        def leaves_of(*exprs: Expr) -> list[Node]:
            nodes = walk(*exprs, below=lambda node: children(node) if node in shown else ())
            return [node for node in nodes if not (isinstance(node, Const) or (node in shown and children(node)))]

        leaves = leaves_of(*roots)
        assumptions: tuple[Expr, ...] = ()
        if region.needs_assumptions:
            variables = [leaf for leaf in leaves if isinstance(leaf, Variable)]
            assumptions = self._scope.bearing_on(variables, self._screen.free)
            shown.update(walk(*assumptions))
            leaves = leaves_of(*roots, *assumptions)
        for leaf in leaves:
            names[leaf] = Variable(cast(Expr, leaf).type, f".{len(names)}")
        origins = {cast(Variable, name).name: self._origin(leaf) for leaf, name in names.items()}
        renamed = dict(names)
        piece = Piece(
            tuple([cast(Expr, fold(root, with_children, renamed)) for root in roots]),
            tuple(sorted((name for name in origins if origins[name][0]), key=lambda name: origins[name][0])),
            tuple([cast(Expr, fold(each, with_children, renamed)) for each in assumptions]),
            frozenset(name for name, (_, is_data) in origins.items() if is_data),
            region.needs_rules,
        )
        samples = self._samples if region.needs_assumptions else None
        meanings = {name: leaf for leaf, name in names.items()}
        return {root: _Cut(piece, position, meanings, samples) for position, root in enumerate(roots)}

    def _origin(self, node: Node) -> tuple[int, bool]:
        """How deep a term is bound, where a variable comes before what uses it; and whether data flows into it."""

        def combine(node: Node, parts: list[tuple[int, bool]]) -> tuple[int, bool]:
            if isinstance(node, Variable):
                return 2 * self._scope.levels.get(node.name, 0), self._scope.is_data(node)
            level = max((level for level, _ in parts), default=0)
            return level and level | 1, isinstance(node, Load | Call) or any(is_data for _, is_data in parts)

        return fold(node, combine, self._origins)
