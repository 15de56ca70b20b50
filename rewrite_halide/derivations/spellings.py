"""An e-graph read as concrete terms: the spellings of each class, and where a rule matches them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, product
from typing import cast

from ..engine import Engine, Report
from ..engine.direct import MIRRORED
from ..engine.encoding import Exported, Scope, Terms, rebuilt
from ..extract import Choice, ENode, extract_tree
from ..extract.graph import chosen_classes
from ..ir import build
from ..ir.nodes import TRUE, Const, Expr, Load, Node, Op, Shuffle, Variable
from ..ir.traversal import children, walk, with_children
from ..rules.language import Instance, Rule, is_constant_wildcard, vector_form
from .applications import Application, applications

MOST_NODES_AT_ONCE = 400  # the engine takes a longer term in layers, which one e-graph can't show
_MOST_SPELLINGS = 64  # of one class, for one pattern
_TABLES = {"ramp": ("Ramp",), "broadcast": ("Broadcast",), "slice": ("Slice",), "interleave": ("Interleave",)}


class Spellings:
    def __init__(self, exported: Exported) -> None:
        self.exported, self.graph, self._fields = exported, exported.graph, list(exported.terms.fields)
        self.class_of: dict[Node, int] = {}  # of the input's terms, and of all that were built here
        for _, numbers in reversed(exported.terms.members):
            self.class_of |= {node: exported.class_of[number] for node, number in numbers.items()}
        self._cheapest = extract_tree(self.graph)
        self._spellings: dict[tuple[int, Expr], list[Expr]] = {}

    @cached_property
    def best(self) -> dict[int, Expr]:
        """The cheapest term of each class."""
        return self.terms_of(self._cheapest)

    @cached_property
    def usual(self) -> dict[int, Expr]:
        """A term of each class: the input's own if it has one."""
        return self.terms_of(self._cheapest | self.exported.given)

    def terms_of(self, choice: Choice) -> dict[int, Expr]:
        found: dict[int, Expr] = {}
        for eclass in chosen_classes(choice, choice):
            found[eclass] = self.term(choice[eclass], [found[child] for child in choice[eclass].children])
        return found

    def term(self, node: ENode, operands: Sequence[Expr] | None = None) -> Expr:
        operands = [self.usual[child] for child in node.children] if operands is None else operands
        found = cast(Expr, rebuilt(node, list(operands), self._fields))
        self.class_of.setdefault(found, node.eclass)
        return found

    def nodes(self, eclass: int) -> list[ENode]:
        """Those that have a term, the cheapest first."""
        finite = (node for node in self.graph[eclass] if all(child in self.usual for child in node.children))
        return sorted(finite, key=lambda node: node.cost)

    @cached_property
    def _by_term(self) -> dict[Node, ENode]:
        return {self.term(node): node for eclass in self.usual for node in self.nodes(eclass)}

    def nodes_of(self, expr: Expr) -> dict[Node, ENode] | None:
        """The e-node of each part of a term, if the graph has the term."""
        found: dict[Node, ENode] = {}
        for part in walk(expr, below=_operands):
            term = _with_operands(cast(Expr, part), [self.usual[found[each].eclass] for each in _operands(part)])
            if not (node := self._by_term.get(term) or self._by_term.get(_mirrored(term))):
                return None
            found[part] = node
        return found

    def below(self, roots: Iterable[int]) -> dict[int, tuple[ENode, int] | None]:
        """The classes that these reach, the nearest first, each with an e-node above it and its place in that."""
        via: dict[int, tuple[ENode, int] | None] = dict.fromkeys(roots)
        for eclass in (pending := list(via)):
            for node in self.nodes(eclass):
                for place, child in enumerate(node.children):
                    if child not in via:
                        via[child] = node, place
                        pending.append(child)
        return via

    def matches(self, rule: Rule, instance: Instance, eclass: int) -> Iterator[Application]:
        if not isinstance(instance.lhs, Variable):
            for term in self.spelled_like(eclass, instance.lhs):
                yield from applications(rule, instance, term)

    def spelled_like(self, eclass: int, pattern: Expr) -> list[Expr]:
        """Terms of a class that have the pattern's operators, of any type."""
        if (eclass, pattern) not in self._spellings:
            self._spellings[eclass, pattern] = list(islice(self._spelled(eclass, pattern), _MOST_SPELLINGS))
        return self._spellings[eclass, pattern]

    def _spelled(self, eclass: int, pattern: Expr) -> Iterator[Expr]:
        if isinstance(pattern, Const) or is_constant_wildcard(pattern):
            terms = (self.term(node, [self.best[c] for c in node.children]) for node in self.nodes(eclass))
            yield from (term for term in terms if build.constant_of(term) is not None)
        elif isinstance(pattern, Variable):
            yield self.usual[eclass]
        for node in self.nodes(eclass) if children(pattern) else ():
            if (parts := _parts_for(node, pattern)) is not None:
                choices = [self.spelled_like(*pair) for pair in zip(node.children, parts, strict=False)]
                if len(choices) == len(node.children):
                    yield from (self.term(node, operands) for operands in product(*choices))


def _parts_for(node: ENode, pattern: Expr) -> Sequence[Expr] | None:
    """The patterns for the operands of an e-node, if it has the pattern's operator."""
    if isinstance(pattern, Op):
        is_mirrored = node.op == MIRRORED.get(pattern.op)
        return pattern.args[::-1] if is_mirrored else pattern.args if node.op == pattern.op else None
    if isinstance(pattern, Shuffle):
        tables: Sequence[str] = ("Shuffle", "Slice", "Interleave")
    else:
        tables = ("Load",) if isinstance(pattern, Load) else _TABLES.get(vector_form(pattern) or "", ())
    return cast(Sequence[Expr], children(pattern)) if node.data[0] in tables else None


def _operands(node: Node) -> tuple[Node, ...]:
    return (node.index,) if isinstance(node, Load) and build.constant_of(node.predicate) == 1 else children(node)


def _with_operands(node: Expr, operands: Sequence[Expr]) -> Expr:
    return with_children(node, [*operands, *children(node)[len(operands) :]])


def _mirrored(term: Expr) -> Expr:
    return Op(term.type, MIRRORED[term.op], term.args[::-1]) if isinstance(term, Op) and term.op in MIRRORED else term


def scope_of(assumption: Expr) -> Scope:
    return Scope(assumptions=() if assumption is TRUE else (assumption,))


def saturated(engine: Engine, exprs: Sequence[Expr], scope: Scope) -> tuple[Spellings, Report]:
    """The e-graph of some terms, which share one context."""
    terms = Terms()
    context = terms.context(scope)
    for expr in exprs:
        context.add(expr)
    with engine.run(terms) as run:
        run.rewrite()
        exported = Exported(run.snapshot(), terms, engine.costs)
    return Spellings(exported), run.report
