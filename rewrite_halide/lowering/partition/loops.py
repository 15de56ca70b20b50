"""Partitions loops from the outside in. All the loops of one depth share their runs of the engine."""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, NamedTuple

from ...engine import Engine
from ...engine.queries import expose_lets
from ...engine.screening import possible_truths
from ...engine.solving import EVERYWHERE, NOWHERE, InnerLoop, Question, Solution, solve
from ...ir import build
from ...ir.contents import inner_statements, statements
from ...ir.errors import HalideError
from ...ir.nodes import BARRIER, TRUE, Allocate, Expr, For, ForKind, IfThenElse, LetStmt, Node, Partition, Stmt
from ...ir.traversal import children, free_variables, unwind, walk, with_children
from ..gpu import place
from .choices import STRAIGHT, is_choice, undecided, with_choices
from .plans import Piece, Plan, Planner, Solved
from .questions import Asked, Asker, Site, inner_loop
from .report import Finding, PartitionReport

_GPU = (ForKind.GPU_BLOCK, ForKind.GPU_THREAD)
_LARGEST_CLAIM = 60  # nodes


class _Surroundings(NamedTuple):
    lanes: tuple[InnerLoop, ...] = ()
    in_kernel: bool = False
    in_tail: bool = False


class _Loop(NamedTuple):
    node: For
    around: _Surroundings

    def inside(self, is_tail: bool = False) -> _Surroundings:
        lanes, in_kernel, in_tail = self.around
        own_lanes = (inner_loop(self.node),) if self.node.kind is ForKind.VECTORIZED else ()
        return _Surroundings(lanes + own_lanes, in_kernel or self.node.kind in _GPU, in_tail or is_tail)


def partition_loops(stmt: Stmt, engine: Engine, opaque: Collection[str] = ()) -> tuple[Stmt, PartitionReport]:
    """The statement with its loops partitioned and no tag left. It makes the same stores, in the same order.

    Lets are inlined as by `Engine.simplify`. Simplify the result, with the report's `cuts` opaque.
    """
    marked, unused_tags = with_choices(expose_lets(stmt, opaque), engine)
    partitioner = _Partitioner(engine)
    result = undecided(partitioner.run(marked))
    findings = [Finding(None, tag, reason="no min, max, select or if prefers this value") for tag in unused_tags]
    findings += [Finding(None, condition, reason="no loop changes it") for condition in _unchanging(marked)]
    cuts = frozenset(name for plan in partitioner.plans.values() for name in plan.lets)
    return result, PartitionReport(tuple(dict.fromkeys(partitioner.findings + findings)), cuts)


class _Partitioner:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._plain: dict[Node, Node] = {}
        self.plans: dict[_Loop, Plan] = {}
        self.findings: list[Finding] = []

    def run(self, root: Stmt) -> Stmt:
        depths = [_outermost_loops(root, _Surroundings())]
        while loops := depths[-1]:
            self._plan(loops)
            inner = (each for loop in loops for body in self._bodies(loop) for each in _outermost_loops(*body))
            depths.append(list(dict.fromkeys(inner)))
        built: dict[_Loop, Stmt] = {}
        for loop in (loop for loops in reversed(depths) for loop in loops):
            bodies = [_map_loops(*body, built.__getitem__) for body in self._bodies(loop)]
            plan = self.plans.get(loop)
            built[loop] = _assembled(loop.node, plan, bodies) if plan else replace(loop.node, body=bodies[0])
        return _map_loops(root, _Surroundings(), built.__getitem__)

    def _bodies(self, loop: _Loop) -> list[tuple[Stmt, _Surroundings]]:
        if loop not in self.plans:
            return [(loop.node.body, loop.inside())]
        return [(piece.body, loop.inside(is_tail=not piece.is_steady)) for piece in self.plans[loop].pieces]

    def _plan(self, loops: Sequence[_Loop]) -> None:
        asked = {loop: self._questions(loop) for loop in loops}
        questions = [each.question for sites in asked.values() for each in sites.values() if isinstance(each, Asked)]
        solutions = solve(self._engine, questions)
        answers = {loop: _answers(sites, solutions) for loop, sites in asked.items()}
        planners = {
            loop: Planner(loop.node, solved)
            for loop, sites in answers.items()
            if (solved := {site: answer for site, answer in sites.items() if isinstance(answer, Solved)})
        }
        claims = list(dict.fromkeys(claim for planner in planners.values() for claim in planner.claims))
        claims = list(filter(_is_worth_proving, claims))
        proved = set(compress(claims, self._engine.prove_all(claims) if claims else ()))
        self.plans |= {loop: plan for loop, planner in planners.items() if (plan := planner.plan(proved))}
        for loop, sites in answers.items():
            findings = [self._finding(loop, site, answer) for site, answer in sites.items()]
            self.findings += findings
            if loop.node.partition is Partition.Always and loop not in self.plans:
                self._refuse_always(loop, findings)

    def _questions(self, loop: _Loop) -> dict[Site, Asked | str]:
        node = loop.node
        if node.kind in STRAIGHT or (loop.around.in_tail and node.partition is not Partition.Always):
            return {}
        refusal = "the schedule says Partition.Never" if node.partition is Partition.Never else None
        questions = Asker(node, loop.around.lanes, self._plain).questions(refusal)
        if refusal:
            return questions
        if questions and loop.inside().in_kernel and _synchronizes(node):
            return dict.fromkeys(questions, "the threads in the loop meet at a barrier")
        return questions

    def _finding(self, loop: _Loop, site: Site, answer: Solved | str) -> Finding:
        name = loop.node.name
        if isinstance(answer, str):
            return Finding(name, undecided(site.choice.args[0], self._plain), reason=answer)
        condition, (holds, fails, _) = answer.asked.question.condition, answer.solution
        if loop not in self.plans:
            return Finding(name, condition, reason="the steady state would be empty")
        return Finding(name, condition, holds, all(map(fails.covers, holds.unconditional().gaps)))

    def _refuse_always(self, loop: _Loop, findings: Sequence[Finding]) -> None:
        """Without the rules there is nothing to insist on, and a tail may have lost the choices of its loop."""
        if loop.around.in_tail or loop.node.kind in STRAIGHT or self._engine.book.lacking:
            return
        reason = findings[0].reason if findings else "no likely tag depends on it"
        raise HalideError(f"the loop over {place(loop.node)} has Partition.Always, but cannot be partitioned: {reason}")


def _answers(sites: Mapping[Site, Asked | str], solutions: Mapping[Question, Solution]) -> dict[Site, Solved | str]:
    answers: dict[Site, Solved | str] = {}
    for site, asked in sites.items():
        if isinstance(asked, str):
            answers[site] = asked
        elif (solution := solutions[asked.question]).holds == NOWHERE:
            answers[site] = "it never holds" if solution.fails == EVERYWHERE else "no interval was found for it"
        elif any(isinstance(answers[inner], str) for inner in asked.assumes):
            answers[site] = "a choice inside it was dropped"
        else:
            answers[site] = Solved(asked, solution)
    return answers


def _is_worth_proving(claim: Expr) -> bool:
    """A proof only saves an empty loop or a clamp in a tail, and a disproof saves nothing."""
    return len(list(walk(claim))) <= _LARGEST_CLAIM and True in possible_truths(claim, TRUE)


def _map_loops(root: Stmt, around: _Surroundings, change: Callable[[_Loop], Stmt]) -> Stmt:
    """Change the loops that are inside no other."""

    def visit(stmt: Stmt) -> Generator[Any, Node, Stmt]:
        if isinstance(stmt, For):
            return change(_Loop(stmt, around))
        parts = []
        for part in children(stmt):
            parts.append((yield visit(part)) if isinstance(part, Stmt) else part)
        return with_children(stmt, parts)

    return unwind(visit(root))


def _outermost_loops(root: Stmt, around: _Surroundings) -> list[_Loop]:
    found = walk(root, below=lambda node: () if isinstance(node, For) else inner_statements(node))
    return [_Loop(node, around) for node in found if isinstance(node, For)]


def _synchronizes(loop: For) -> bool:
    """Whether it has a barrier, or will get one: between two nests of threads, or two iterations of one."""
    nests: dict[Stmt, int] = {}
    for stmt in statements(loop):
        inside = [nests[inner] for inner in inner_statements(stmt)]
        nests[stmt] = max(inside) if isinstance(stmt, IfThenElse) else sum(inside)
        repeats = isinstance(stmt, For) and stmt.kind not in _GPU
        if stmt is BARRIER or nests[stmt] > 1 or (nests[stmt] and (repeats or isinstance(stmt, Allocate))):
            return True
        if isinstance(stmt, For) and stmt.kind is ForKind.GPU_THREAD:
            nests[stmt] = 1
    return False


def _assembled(loop: For, plan: Plan, bodies: Sequence[Stmt]) -> Stmt:
    pieces = [piece._replace(body=body) for piece, body in zip(plan.pieces, bodies, strict=True)]
    if len(pieces) == 1:
        return replace(loop, body=bodies[0])
    result: Stmt
    if loop.kind is ForKind.SERIAL:
        result = (
            _with_shared_ends(loop, *pieces) if plan.shares_ends else build.block(*(_over(loop, p) for p in pieces))
        )
    else:
        result = replace(loop, body=_branches(build.variable(loop.name), pieces))
    for name, value in reversed(list(plan.lets.items())):
        result = LetStmt(name, value, result)
    return result


def _over(loop: For, piece: Piece) -> For:
    return replace(loop, min=piece.start, extent=build.sub(piece.end, piece.start), body=piece.body)


def _with_shared_ends(loop: For, prologue: Piece, steady: Piece, epilogue: Piece) -> Stmt:
    """One loop is first the prologue, and then the epilogue. The steady state runs between."""
    side = build.variable(f"{loop.name}.in_epilogue")
    is_first = build.eq(side, 0)
    start, end = (build.select(is_first, *ends) for ends in zip(prologue[:2], epilogue[:2], strict=True))
    body = build.block(_over(loop, prologue._replace(start=start, end=end)), IfThenElse(is_first, _over(loop, steady)))
    return For(side.name, build.i32(0), build.i32(2), body, ForKind.SERIAL, Partition.Never)


def _branches(counter: Expr, pieces: Sequence[Piece]) -> Stmt:
    """Iterations that run at once stay in one loop, and each finds its piece. Equal bodies are written once."""
    tests: dict[Stmt, list[Expr]] = {}
    for position, piece in sorted(enumerate(pieces), key=lambda numbered: not numbered[1].is_steady):
        after_start = [build.le(piece.start, counter)] if position else []
        before_end = [build.lt(counter, piece.end)] if position + 1 < len(pieces) else []
        tests.setdefault(piece.body, []).append(build.all_of(after_start + before_end))
    *tested, result = tests
    for body in reversed(tested):
        result = IfThenElse(build.any_of(tests[body]), body, result)
    return result


def _unchanging(root: Stmt) -> list[Expr]:
    """The conditions of the choices that depend on no counter of a loop that can be partitioned."""
    bound = {
        s.name for s in statements(root) if isinstance(s, LetStmt | For) and getattr(s, "kind", None) not in STRAIGHT
    }
    plain: dict[Node, Node] = {}
    conditions = (undecided(node.args[0], plain) for node in walk(root) if is_choice(node))
    return [each for each in conditions if bound.isdisjoint(variable.name for variable in free_variables(each))]
