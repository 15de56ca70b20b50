"""The cheapest term with a shared subterm paid for once, by integer programming."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

from ..workers import OutOfMemory, Overtime, borrowed_worker, tell
from .dag import extract_dag
from .graph import Choice, ENode, Graph, chosen_classes, dag_cost, least_cost, reachable

_RIVALS = 64  # a node is compared with this many others at most, to see if one of them makes it needless
_GRACE, _MOST_GRACE_SECONDS = 0.2, 0.5  # a solver that is a little late may still give its status
_TOLERANCE = 2e-6

_PlainNode = tuple[int, tuple[int, ...], float, bool]  # its class, children and cost, and whether greedy chose it


class _Bound(NamedTuple):
    value: float
    tolerance: float = 0.0
    is_attained: bool = False  # the solver ended with the status optimal


def extract_ilp(
    graph: Graph, roots: Sequence[int], known: Choice | None = None, *, seconds: float = math.inf, seed: int = 0
) -> tuple[Choice, float]:
    """An acyclic choice that is no dearer than the greedy one, and a lower bound on the cost of any.

    The bound equals the cost only if the solver has shown that. HiGHS can go long without a look at its clock, so it
    runs in a child process, which is ended if it is late.
    """
    started = time.monotonic()
    best = extract_dag(graph, roots, known)
    seconds -= time.monotonic() - started
    cost, floor, bound = dag_cost(best, roots), least_cost(graph), _Bound(-math.inf)
    if cost == floor or seconds <= 0:
        return best, floor
    nodes = [node for eclass in best for node in graph[eclass]]
    plain = [(node.eclass, node.children, node.cost, node is best[node.eclass]) for node in nodes]
    start_solver()
    with borrowed_worker() as worker, suppress(Overtime, OutOfMemory):
        worker.deadline = time.monotonic() + seconds + min(_GRACE * seconds, _MOST_GRACE_SECONDS)
        for news in worker.stream(_search, plain, list(roots), seconds, seed):
            if isinstance(news, _Bound):
                bound = news
            elif _is_term(found := {nodes[n].eclass: nodes[n] for n in news}, roots) and dag_cost(found, roots) < cost:
                best, cost = found, dag_cost(found, roots)
    if bound.is_attained and cost <= bound.value + bound.tolerance:
        return best, cost
    return best, max(floor, min(bound.value, cost) - bound.tolerance)


def start_solver() -> None:
    """Have an idle child with HiGHS loaded, so that no time limit pays for that."""
    with borrowed_worker() as worker:
        worker.call(_load)


def _load() -> None:
    import highspy  # noqa: F401


def _search(plain: list[_PlainNode], roots: list[int], seconds: float, seed: int) -> Iterator[list[int] | _Bound]:
    """In the child: better and better choices, as places in `plain`, and bounds, of which the last stands."""
    import highspy

    deadline = time.monotonic() + seconds
    graph: Graph = defaultdict(list)
    greedy: Choice = {}
    for place, (eclass, children, cost, is_greedy) in enumerate(plain):
        graph[eclass].append(node := ENode(eclass, "", children, cost, place))
        if is_greedy:
            greedy[eclass] = node
    ceiling, floor = dag_cost(greedy, roots), least_cost(graph)
    kept = {c: _possible(graph[c], greedy) if floor else _useful(graph[c], greedy, ceiling) for c in greedy}
    span = max(abs(ceiling), -floor)
    scale = 1 if 1 <= span <= 1e6 else 1e3 / span  # the solver's tolerances are absolute
    program, highest = _Program(reachable(kept, roots), roots, scale), floor * scale

    def chosen(columns: Sequence[float]) -> list[int]:
        return [node.data for node, value in zip(program.nodes, columns, strict=False) if value > 0.5]

    def tell_bound(event: Any) -> None:
        nonlocal highest
        if highest < event.data_out.mip_dual_bound < math.inf:
            highest = event.data_out.mip_dual_bound
            tell(_Bound(highest / scale, _TOLERANCE / scale))

    solver: Any = highspy.Highs()
    for option, value in {"output_flag": False, "mip_rel_gap": 0, "random_seed": seed}.items():
        solver.setOptionValue(option, value)
    program.load(solver, greedy)
    solver.cbMipImprovingSolution.subscribe(lambda event: tell(chosen(event.data_out.mip_solution)))
    solver.cbMipInterrupt.subscribe(tell_bound)
    solver.setOptionValue("time_limit", max(0.0, deadline - time.monotonic()))
    solver.run()
    if (solution := solver.getSolution()).value_valid:
        yield chosen(solution.col_value)
    yield _final_bound(solver.getModelStatus().name, solver.getInfo().mip_dual_bound, scale)


def _final_bound(status: str, dual_bound: float, scale: float) -> _Bound:
    """The greedy term is a solution, so any other status, such as infeasible, is the solver's own failure."""
    if status in ("kOptimal", "kTimeLimit") and math.isfinite(dual_bound):
        return _Bound(dual_bound / scale, _TOLERANCE / scale, status == "kOptimal")
    return _Bound(-math.inf)


def _possible(nodes: list[ENode], greedy: Choice) -> list[ENode]:
    """Where costs may be negative, a dear node can pay for itself by what is below it."""
    return [node for node in nodes if node.eclass not in node.children and greedy.keys() >= set(node.children)]


def _useful(nodes: list[ENode], greedy: Choice, ceiling: float) -> list[ENode]:
    """Drop each node that no best term needs. The greedy one stays, for the solver to start from."""
    kept = {frozenset(node.children): node for node in nodes if node is greedy[node.eclass]}
    rivals = [(children, node.cost) for children, node in kept.items()]
    useful = list(kept.values())
    for node in sorted(nodes, key=lambda node: (node.cost, len(set(node.children)))):
        children = frozenset(node.children)
        if node.cost > ceiling or node.eclass in children or not children <= greedy.keys():
            continue
        is_repeat = children in kept and kept[children].cost <= node.cost
        if not is_repeat and not any(cost <= node.cost and fewer <= children for fewer, cost in rivals[:_RIVALS]):
            kept[children] = node
            rivals.append((children, node.cost))
            useful.append(node)
    return useful


class _Program:
    """A 0-1 column for each node, one for whether each class is in use, and a height for each class on a cycle."""

    def __init__(self, graph: Graph, roots: Sequence[int], scale: float) -> None:
        self.roots, self.scale = roots, scale
        self.nodes = [node for nodes in graph.values() for node in nodes]
        self.column = {node: index for index, node in enumerate(self.nodes)}
        self.used = {eclass: index for index, eclass in enumerate(graph, len(self.nodes))}
        self.knots = {eclass: knot for knot in _components(graph) if len(knot) > 1 for eclass in knot}
        self.height = {eclass: index for index, eclass in enumerate(self.knots, len(self.nodes) + len(graph))}
        self.rows = [row for eclass, nodes in graph.items() for row in self._rows_of(eclass, nodes)]
        if least_cost(graph):
            self.rows += self._rows_of_need()

    def _rows_of_need(self) -> Iterator[tuple[Mapping[int, float], float, float]]:
        """A class is in use only as a root or below a chosen node, or its negative cost would be had for nothing."""
        users: dict[int, dict[int, float]] = defaultdict(dict)
        for node, column in self.column.items():
            for child in node.children:
                users[child][column] = -1
        yield from (({used: 1, **users[c]}, -math.inf, 0) for c, used in self.used.items() if c not in self.roots)

    def _rows_of(self, eclass: int, nodes: list[ENode]) -> Iterator[tuple[Mapping[int, float], float, float]]:
        """Coefficients by column, then the least and greatest sum."""
        yield {self.used[eclass]: -1} | {self.column[node]: 1 for node in nodes}, 0, 0
        users: dict[int, list[int]] = defaultdict(list)
        for node in nodes:
            for child in set(node.children):
                users[child].append(self.column[node])
        knot = self.knots.get(eclass, set())
        for child, columns in users.items():
            yield {self.used[child]: -1} | dict.fromkeys(columns, 1), -math.inf, 0
            if child in knot:  # a class stands higher than each child of its chosen node
                heights = {self.height[child]: 1, self.height[eclass]: -1}
                yield heights | dict.fromkeys(columns, len(knot)), -math.inf, len(knot) - 1

    def load(self, solver: Any, start: Choice) -> None:
        binary = len(self.nodes) + len(self.used)
        lowest = [0.0] * (binary + len(self.height))
        for root in self.roots:
            lowest[self.used[root]] = 1
        solver.addVars(len(lowest), lowest, [1] * binary + [len(knot) - 1 for knot in self.knots.values()])
        solver.changeColsCost(len(self.nodes), range(len(self.nodes)), [n.cost * self.scale for n in self.nodes])
        solver.changeColsIntegrality(binary, range(binary), [1] * binary)
        starts: list[int] = []
        columns: list[int] = []
        values: list[float] = []
        for coefficients, _, _ in self.rows:
            starts.append(len(columns))
            columns += coefficients
            values += coefficients.values()
        _, least, most = zip(*self.rows, strict=True)
        solver.addRows(len(starts), least, most, len(columns), starts, columns, values)
        solver.setSolution(len(lowest), range(len(lowest)), self._values_of(start, len(lowest)))

    def _values_of(self, choice: Choice, count: int) -> list[float]:
        values = [0.0] * count
        for eclass in chosen_classes(choice, self.roots):
            values[self.column[choice[eclass]]] = values[self.used[eclass]] = 1
            if knot := self.knots.get(eclass):
                below = [values[self.height[child]] for child in choice[eclass].children if child in knot]
                values[self.height[eclass]] = max(below, default=-1) + 1
        return values


def _components(graph: Graph) -> Iterator[set[int]]:
    """The strongly connected components, by Kosaraju's two searches."""
    below = {eclass: tuple({c: None for node in nodes for c in node.children}) for eclass, nodes in graph.items()}
    above: dict[int, list[int]] = defaultdict(list)
    for eclass, children in below.items():
        for child in children:
            above[child].append(eclass)
    # One node a class, with all of the class's children, lets `chosen_classes` do the first search.
    merged = {eclass: ENode(eclass, "", children, 0) for eclass, children in below.items()}
    unplaced = set(graph)
    for first in reversed(list(chosen_classes(merged, graph))):
        component, pending = set(), [first]
        while pending:
            eclass = pending.pop()
            if eclass in unplaced:
                unplaced.remove(eclass)
                component.add(eclass)
                pending += above[eclass]
        yield component


def _is_term(choice: Choice, roots: Sequence[int]) -> bool:
    """The solver keeps its constraints only to a tolerance."""
    try:
        order = TopologicalSorter({eclass: node.children for eclass, node in choice.items()}).static_order()
        return {*order, *roots} <= choice.keys()
    except CycleError:
        return False
