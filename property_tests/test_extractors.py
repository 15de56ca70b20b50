"""The extractors against brute force, on small graphs with cycles."""

import math
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from rewrite_halide.extract import ENode, extract_dag, extract_tree
from rewrite_halide.extract.extractors import EXTRACTORS, Problem
from rewrite_halide.extract.ilp import extract_ilp


@st.composite
def problems(draw):
    """A class's first node mostly points to earlier classes, and the others anywhere. Cycles may cost nothing."""
    count, scale = draw(st.integers(2, 6)), draw(st.sampled_from([1, 1, 1e-7, 1e9]))
    random, graph = draw(st.randoms(use_true_random=True)), {}
    for eclass in range(count):
        graph[eclass] = []
        for index in range(random.randint(1, 3)):
            below = range(count if index or random.random() < 0.1 else eclass)
            children = random.choices(below, k=random.choice([0, 1, 2, 2, 3])) if below else []
            cost = random.choice([0, 1, 1, 2, 3.5] if children else [1, 4, 9])
            graph[eclass].append(ENode(eclass, "f", tuple(children), cost * scale))
    return graph, [count - 1, *random.sample(range(count), random.randint(0, 2))]


def costs(choice, roots):
    """As a tree and as a DAG. None if the roots reach a cycle."""
    used = set()

    def tree(eclass, above):
        if eclass in above:
            return math.nan
        used.add(eclass)
        return choice[eclass].cost + sum(tree(child, above | {eclass}) for child in choice[eclass].children)

    total = sum(tree(root, frozenset()) for root in roots)
    return None if math.isnan(total) else (total, sum(choice[eclass].cost for eclass in used))


def every_term(graph, roots):
    choices = (dict(zip(graph, nodes, strict=True)) for nodes in product(*graph.values()))
    return [(choice, found) for choice in choices if (found := costs(choice, roots))]


@given(problems())
def test_each_extractor_keeps_its_promise(problem):
    graph, roots = problem
    terms = [found for _, found in every_term(graph, roots)]
    assert bool(terms) == (set(roots) <= extract_tree(graph).keys())
    assume(terms)
    results = {name: run(Problem(graph, roots, None, 60, 0)) for name, run in EXTRACTORS.items()}
    tree, greedy, ilp = (costs(results[name][0], roots) for name in ("tree", "greedy", "ilp"))
    assert tree[0] == pytest.approx(min(cost for cost, _ in terms), rel=1e-9, abs=0)
    assert ilp[1] == pytest.approx(min(cost for _, cost in terms), rel=1e-9, abs=0)
    assert results["ilp"][1] == pytest.approx(ilp[1], rel=1e-9, abs=0)
    assert greedy[1] <= tree[1] * (1 + 1e-9)


@given(problems(), st.randoms(use_true_random=True))
def test_negative_costs_count_only_in_a_term_that_the_roots_use(problem, random):
    graph, roots = problem
    graph = {c: [replace(n, cost=n.cost * random.choice([1, 1, -1])) for n in nodes] for c, nodes in graph.items()}
    terms = [cost for _, (_, cost) in every_term(graph, roots)]
    assume(terms)
    choice, bound = extract_ilp(graph, roots)
    exactly = pytest.approx(min(terms), abs=1e-9 * max(abs(n.cost) for nodes in graph.values() for n in nodes))
    assert costs(choice, roots)[1] == exactly and bound == exactly
    assert costs(extract_dag(graph, roots), roots)


@given(problems(), st.integers(0, 1000))
def test_greedy_is_no_dearer_than_the_term_it_is_given(problem, index):
    graph, roots = problem
    terms = every_term(graph, list(graph))
    assume(terms)
    known, _ = terms[index % len(terms)]
    assert costs(extract_dag(graph, roots, known), roots)[1] <= costs(known, roots)[1] * (1 + 1e-9)


def graph_of(*classes):
    return {
        eclass: [ENode(eclass, "f", children, cost) for cost, children in nodes] for eclass, nodes in enumerate(classes)
    }


def test_only_the_solver_finds_sharing_that_takes_two_switches():
    graph = graph_of([(5, ())], [(4, ()), (1, (0,))], [(4, ()), (1, (0,))])
    assert costs(extract_dag(graph, [1, 2]), [1, 2])[1] == 8
    choice, bound = extract_ilp(graph, [1, 2])
    assert costs(choice, [1, 2])[1] == bound == 7


def test_a_solver_with_no_time_gives_the_greedy_term_and_a_true_bound():
    graph = graph_of([(5, ())], [(4, ()), (1, (0,))], [(4, ()), (1, (0,))])
    choice, bound = extract_ilp(graph, [1, 2], seconds=0)
    assert bound <= 7 <= costs(choice, [1, 2])[1] <= 8


def test_greedy_switches_to_a_later_class_but_closes_no_cycle():
    """Each class is free if it is made from the next, but one of them has to be paid for."""
    graph = graph_of(*([(1, ()), (0, ((eclass + 1) % 5,))] for eclass in range(5)))
    assert costs(extract_dag(graph, range(5)), range(5))[1] == 1


def test_a_deep_graph_is_improved_throughout():
    depth = 3000
    graph = graph_of([(1, ())], *([(1, (n - 1,)), (1, (max(0, n - 2),) * 2)] for n in range(1, depth + 1)))
    choice, eclass, length = extract_dag(graph, [depth]), depth, 0
    while eclass:
        eclass, length = choice[eclass].children[0], length + 1
    assert length == depth // 2
