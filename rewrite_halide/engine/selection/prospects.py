"""Whether rules have anything to offer some terms, found without the e-graph."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import cast

import numpy as np

from ...ir.nodes import Call, Expr, Node, Op
from ...ir.traversal import fold, walk, with_children
from ...rules.language import Stage, is_fold
from ..direct import Binding, Tables, key_of
from ..encoding import operation_of
from ..saturation import Rulebook
from ..screening import Samples

_MOST_CASTS = 32  # that rules add to one term


class Prospects:
    def __init__(self, book: Rulebook) -> None:
        self._tables = Tables(tuple(book.running), book.device or "cpu", book.fast_math)
        self._samples = Samples()
        self._known: dict[Node, bool] = {}

    def in_any(self, exprs: Sequence[Expr]) -> bool:
        with np.errstate(all="ignore"):
            return any(self._at(node) for node in walk(*exprs) if isinstance(node, Op))

    def _at(self, top: Op) -> bool:
        """Whether a rule changes its arithmetic. Where one only adds casts, the rules for those are tried too."""
        if top not in self._known:
            terms, is_changed = [top], False
            for term in terms:
                for added in self._additions(term):
                    others = [node for node in added if not (isinstance(node, Op) and node.op == "cast")]
                    kinds = [operation_of(node) if isinstance(node, Op) else node for node in others]
                    is_changed |= kinds not in ([], [operation_of(term)])
                    terms += [node for node in added if isinstance(node, Op) and node not in (*others, *terms)]
                if is_changed := is_changed or len(terms) > _MOST_CASTS:
                    break
            self._known[top] = is_changed
        return self._known[top]

    def _additions(self, term: Op) -> Iterator[list[Node]]:
        """The operators of each right side that matches, unless its guard fails at some sample point."""
        for _, instance, match in self._tables.rewrites(Stage.SELECT, key_of(term), False):
            for binding in match(term, {}):
                if self._samples.of(cast(Expr, _filled(instance.guard, binding))).all():
                    parts = (part for part in walk(instance.rhs) if isinstance(part, Op | Call))
                    yield [_filled(part, binding) for part in parts]


def _filled(pattern: Node, binding: Binding) -> Node:
    known: dict[Node, Node] = {**binding}
    return fold(pattern, lambda node, new: new[0] if is_fold(node) else with_children(node, new), known)
