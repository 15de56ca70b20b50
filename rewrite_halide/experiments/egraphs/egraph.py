"""An e-graph outside egglog, to extract from, to draw and to exchange."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...extract import Choice, Problem, solve, usable_part
from ...extract.graph import chosen_classes, dag_cost, tree_cost
from ...ir.errors import HalideError
from ...setting_checks import SEARCH_CHECKS, checked
from ..files import PathLike, read_text, require_separate, write_text
from . import serialized
from .drawing import draw
from .serialized import Named

RESULT_VERSION = 1


@dataclass(frozen=True)
class Extraction:
    extractor: str
    tree_cost: float  # a subterm is paid for at each use
    dag_cost: float  # a subterm is paid for once
    gap: float | None  # if the extractor gives a bound: the fraction of `dag_cost` that a better choice might yet save
    seconds: float
    term: str | None  # None for a graph that was read from a file
    choices: dict[str, str] = field(repr=False)  # the node of each class in use, by their ids

    def to_json(self) -> dict[str, Any]:
        """A tree cost too large for a float is null."""
        finite = {
            name: None if isinstance(value, float) and not math.isfinite(value) else value
            for name, value in vars(self).items()
        }
        return {"version": RESULT_VERSION, **finite}

    def __str__(self) -> str:
        gap = "" if self.gap is None else ", optimal" if self.gap == 0 else f", within {self.gap:.1%} of optimal"
        return f"{self.extractor}: tree cost {self.tree_cost:.10g}, DAG cost {self.dag_cost:.10g}{gap}"


class EGraph:
    """The part of an e-graph that its roots can use. Get one from `read_egraph` or `Saturation.egraph`."""

    def __init__(self, named: Named, known: Choice | None = None, spell: Callable[[Choice], str] | None = None) -> None:
        self.sources: Sequence[Path] = ()  # the files that it was made from
        usable = usable_part(named.graph, named.roots)
        if endless := [root for root in named.roots if not usable[root]]:
            name = named.class_ids[endless[0]]
            raise HalideError(f"the root {name!r} has no finite term: each of its nodes needs a cycle, or is left out")
        self._named = named._replace(graph=usable)
        self._known = known and {eclass: node for eclass, node in known.items() if eclass in self._named.graph}
        self._spell = spell

    @property
    def nodes(self) -> int:
        return sum(map(len, self._named.graph.values()))

    @property
    def classes(self) -> int:
        return len(self._named.graph)

    def extract(
        self, extractor: str | Callable[..., Any] = "greedy", *, seconds: float = 10, seed: int = 0
    ) -> Extraction:
        """By "tree", "greedy", "ilp" or a user's extractor. `seconds` and `seed` are for the last two."""
        chosen = checked("extractor", extractor, SEARCH_CHECKS)
        if not seconds >= 0:
            raise HalideError(f"the extractor's time limit must be zero or more, not {seconds}")
        graph, roots, ids, _ = self._named
        started = time.perf_counter()
        choice, bound = solve(chosen, Problem(graph, roots, self._known, seconds, seed))
        elapsed, cost = time.perf_counter() - started, dag_cost(choice, roots)
        gap = None if bound is None else (cost - bound) / (max(abs(cost), abs(bound)) or 1)
        choices = {ids[eclass]: choice[eclass].data for eclass in chosen_classes(choice, roots)}
        term = self._spell(choice) if self._spell else None
        name = chosen if isinstance(chosen, str) else chosen.name
        return Extraction(name, tree_cost(choice, roots), cost, gap, elapsed, term, choices)

    def write(self, path: PathLike) -> None:
        """As egraph-serialize JSON. A file that the graph was made from is refused."""
        require_separate({f"write({os.fspath(path)!r})": path}, self.sources)
        write_text(path, serialized.to_json(self._named))

    def to_svg(self, marked: Extraction | None = None) -> str:
        """A drawing, with the term of `marked` or else the greedy one in colour."""
        return draw(self._named, set((marked or self.extract()).choices.values()))

    def _repr_svg_(self) -> str:
        return self.to_svg()

    def __repr__(self) -> str:
        return f"<EGraph of {self.nodes} nodes in {self.classes} classes>"


def read_egraph(path: PathLike, *, roots: Sequence[str] = ()) -> EGraph:
    """From egraph-serialize JSON. `roots` are ids of classes, and replace the file's own."""
    graph = EGraph(serialized.from_json(read_text(path), str(path), roots))
    graph.sources = [Path(path).absolute()]
    return graph
