"""Rewrites the vector statements that a rule over vectors or loads of the stage `select` matches."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import cast

import numpy as np

from ...ir.contents import statements
from ...ir.nodes import Expr, LetStmt, Load, Node, Op, Stmt, Store
from ...ir.traversal import children, inline_lets, walk
from ...ir.types import Type
from ...rules.language import Instance, Stage, vector_form
from ..direct import Matcher, matcher
from ..encoding import Terms, is_constant
from ..screening import Samples, Shell, Shells, may_apply, narrowed, outline_of, with_respellings
from .batches import STATEMENTS, in_batches
from .engine import Engine
from .lets import expose_lets

_MOST_NODES = 1500  # in one statement; more would be slow to saturate


def rewrite_vectors(root: Stmt, engine: Engine) -> Stmt:
    """The simplifier's rules run beside those, and bring an index back to the form of a ramp."""
    book = engine.book.at(Stage.SELECT)
    shaped = [rule for rule in book.running if rule.has_shape]
    if not shaped:
        return root
    standing = (rule for rule in book.standing.running if rule.has_shape)
    signs = [_signs_of(each) for rule in standing for type_ in rule.types for each in book.instances(rule, type_)]
    samples = Samples()
    other = engine.with_book(engine.book.with_running(dict.fromkeys([*shaped, *engine.book.running]), ()))

    def rewrite(batch: list[Shell]) -> tuple[dict[Shell, Stmt], bool]:
        terms = Terms()
        roots = [terms.add_stmt(shell.stmt, shell.scope) for shell in batch]
        exprs = [part for shell in batch for part in children(shell.stmt) if isinstance(part, Expr)]
        rules = narrowed(other.book, [with_respellings(outline_of(exprs))]) if book.reserve.is_large else other.book
        with other.with_book(rules).run(terms) as run:
            run.rewrite()
            found = cast(list[Stmt], other.extract(run, roots))
        return dict(zip(batch, found, strict=True)), run.is_exhausted

    def is_asked(stmt: Stmt, assumptions: Sequence[Expr] | None = None) -> bool:
        """Until the assumptions are known, any guard may hold."""
        terms: dict[Type, list[Expr]] = defaultdict(list)
        for term in _terms_of_vectors(stmt):
            terms[term.type.element].append(term)
        operators = (term for some in terms.values() for term in some if book.reserve and isinstance(term, Op))
        waiting = ((each, term) for term in operators for each, _ in book.reserve.at(term, frozenset(terms)))
        # The direct matcher has tried those whose guards are of constants.
        for instance, term in ((each, term) for each, term in waiting if each.shape and not is_constant(each.guard)):
            with np.errstate(all="ignore"):
                if assumptions is None or may_apply(instance, term, samples.assuming(assumptions)):
                    return True
        return any(all(any(match(term, {}) for term in terms[type_]) for type_, match in each) for each in signs)

    if not any(map(is_asked, statements(root))):
        return root
    exposed = expose_lets(root, {stmt.name for stmt in statements(root) if isinstance(stmt, LetStmt)})
    shells = Shells(exposed)
    wanted = (shell for shell in shells if is_asked(shell.stmt, shell.assumptions))
    asked = {shell: size for shell in wanted if (size := shell.size()) <= _MOST_NODES}
    answers = in_batches(rewrite, asked, STATEMENTS)
    if all(answer is shell.stmt for shell, answer in answers.items()):
        return root
    return shells.assembled({shell: shell.stmt for shell in shells} | answers)


def _signs_of(instance: Instance) -> list[tuple[Type, Matcher]]:
    """What must match in a statement: the left side, or the terms of its addresses, whose sums the e-graph regroups."""
    sums = [node.index for node in walk(instance.lhs) if isinstance(node, Load) and _addends(node.index)]
    parts = (part for part in cast(list[Expr], walk(*sums, below=_addends)) if children(part) and not _addends(part))
    telling = [part for part in parts if vector_form(part) != "broadcast"]
    return [(pattern.type, matcher(pattern, instance.shape)) for pattern in telling or [instance.lhs]]


def _addends(node: Node) -> tuple[Expr, ...]:
    return node.args if isinstance(node, Op) and node.op in ("add", "sub") else ()


def _terms_of_vectors(stmt: Stmt) -> list[Expr]:
    """All the terms of a store or a let that has a vector."""
    exprs = (inline_lets(part) for part in children(stmt) if isinstance(part, Expr))
    nodes = cast(list[Expr], list(walk(*exprs))) if isinstance(stmt, Store | LetStmt) else []
    return nodes if any(node.type.is_vector for node in nodes) else []
