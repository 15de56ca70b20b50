"""What the rules make of tags and conditions, seen in the loops that come out."""

import pytest

from rewrite_halide.engine import Engine
from rewrite_halide.interpreter import evaluate
from rewrite_halide.ir import build
from rewrite_halide.ir.contents import inner_statements
from rewrite_halide.ir.errors import HalideError
from rewrite_halide.ir.nodes import BARRIER, For, ForKind, IfThenElse, Store
from rewrite_halide.ir.parser import parse_expr, parse_stmt
from rewrite_halide.ir.printer import to_infix
from rewrite_halide.ir.traversal import walk
from rewrite_halide.lowering.partition import partition_loops

pytestmark = pytest.mark.egglog


def occurrences(stmt, kind):
    return [stmt] * isinstance(stmt, kind) + [each for s in inner_statements(stmt) for each in occurrences(s, kind)]


def partitioned(text, **options):
    return partition_loops(parse_stmt(text), Engine(**options))


def pieces(text):
    """The start, the end and the stored value of each loop that comes out."""
    found = []
    for loop in occurrences(partitioned(text)[0], For):
        start, extent = (int(evaluate(part, {})) for part in (loop.min, loop.extent))
        found.append((start, start + extent, to_infix(occurrences(loop, Store)[0].value)))
    return found


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("select(x > 9, likely(1), 2)", [(0, 10, "2"), (10, 100, "1")]),
        ("select(x > 9, 1, 5 + likely(2))", [(0, 10, "5 + 2"), (10, 100, "1")]),
        ("max(min(likely(x), 90), 10)", [(0, 10, "10"), (10, 91, "x"), (91, 100, "max(90, 10)")]),
        ("min(likely(x), 500)", [(0, 100, "x")]),
        ("select(3*x + 1 >= 20, likely(1), 2)", [(0, 7, "2"), (7, 100, "1")]),
        ("select(50 - 4*x > x, likely(1), 2)", [(0, 10, "1"), (10, 100, "2")]),
        ("select((x + 1)/8 < 3, likely(1), 2)", [(0, 23, "1"), (23, 100, "2")]),
        ("select(x/(-3) <= -4, likely(1), 2)", [(0, 12, "2"), (12, 100, "1")]),
        ("select(max(x, 2*x - 30) < 50, likely(1), 2)", [(0, 40, "1"), (40, 100, "2")]),
        ("select(x == 5, likely(1), 2)", [(0, 5, "2"), (5, 6, "1"), (6, 100, "2")]),
        ("select(x == 5, 2, likely(1))", [(0, 5, "1"), (5, 6, "2"), (6, 100, "1")]),
        ("select(x < 5 || x > 20, likely(1), 2)", [(0, 5, "1"), (5, 21, "2"), (21, 100, "1")]),
        ("select(!(x >= 5 && x < 20), 2, likely(1))", [(0, 5, "2"), (5, 20, "1"), (20, 100, "2")]),
        ("select(x*x < 50, likely(1), 2)", [(0, 8, "1"), (8, 100, "2")]),
        ("select((x - 7)*(x - 7) > 0, likely(1), 2)", [(0, 7, "1"), (7, 8, "2"), (8, 100, "1")]),
        (
            "select((x - 10)*(x - 20)*(2*x - 61) >= 0, likely(1), 2)",
            [(0, 10, "2"), (10, 21, "1"), (21, 31, "2"), (31, 100, "1")],
        ),
        ("select(x*x*x*x*x - x - 2000 > 0, likely(1), 2)", [(0, 5, "2"), (5, 100, "1")]),
    ],
)
def test_tight_conditions_settle_every_piece(value, expected):
    assert pieces(f"for (x, 0, 100) {{ out[x] = {value} }}") == expected


def test_an_inner_loop_is_relaxed_over_its_range():
    text = "for (x, 0, 100) { for (z, 0, 10) { out[x] = select(x > z, likely(1), 2) } }"
    assert pieces(text) == [
        (0, 10, "select(x > z, 1, 2)"),
        (0, 10, "select(x > z, 1, 2)"),
        (10, 100, "1"),
        (0, 10, "1"),
    ]
    assert "holds on [10, inf) (not tight)" in str(partitioned(text)[1])


@pytest.mark.parametrize(
    ("bodies", "text"),
    [
        (2, "for (x, 0, n) { if (likely(x < p)) { out[x] = 1 } }"),
        (1, "for (x, 0, n) { if (x < p) { out[x] = 1 } }"),
        (2, "for (x, 0, n) { let t = x + in[0]\n out[x] = min(likely(t), 9) }"),
        (2, "for (x, 0, n) { out[x] = (let t = likely(x + 1) in min(t, 9)) }"),
        (3, "for (x, 0, n) { out[ramp(x*4, 1, 4)] = in[max(min(ramp(x*4 - 1, 1, 4), x4(p)), x4(0))] }"),
        (1, "for (x, 0, n) { out[ramp(x*4, 1, 4)] = min(ramp(x*4, 1, 4), x4(p)) }"),
        (2, "for (x, 0, n) { vectorized (v, 0, 4) { out[x*4 + v] = in[min(x*4 + v, p)] } }"),
        (2, "for (y, 0, n) { for (x, 0, n) { out[x] = min(likely_if_innermost(x), p) } }"),
        (1, "for (y, 0, n) { out[y] = min(likely_if_innermost(y), p)\n for (x, 0, n) { free t } }"),
        (5, "for (y, 0, n) { for (x, 0, n) { out[x] = select(x < 1 || x > p || y < 1 || y > q, 0, likely(1)) } }"),
        (2, "for (x, 0, n) { for (v, 0, p) { out[x] = min(likely(x*p + v), q) } }"),
        (3, "parallel (x, 0, n) { out[x] = select(x > 3 && x < p, likely(x), 2) + min(likely(x), p - 1) }"),
        (2, "parallel (x, 0, n) { out[x] = select(x != p, likely(x), 2) }"),
    ],
)
def test_bodies(bodies, text):
    assert len(occurrences(partitioned(text)[0], Store)) == bodies


@pytest.mark.parametrize(
    ("reason", "body"),
    [
        ("no interval was found", "out[x] = select(x % 3 == 0, likely(1), 2)"),
        ("no interval was found", "out[x] = select(x*x < p, likely(1), 2)"),
        ("no interval was found", "out[x] = select(int64(x) <= (int64)wide, likely(1), 2)"),
        ("no loop changes it", "out[x] = select(p > 0, likely(1), 2)"),
        ("no min, max, select or if", "out[x] = likely(x) + 1"),
        ("no min, max, select or if", "out[x] = min(likely(x), likely(p))"),
        ("would be empty", "out[x] = select(x > 9, likely(1), 2) + select(x < 5, likely(3), 4)"),
        ("reads out, which the loop allocates or writes", "out[x] = min(likely(x), out[0])"),
        ("reads t, which the loop allocates", "allocate t[int32 * 1]\n out[x] = min(likely(x), t[0])"),
        ("at a place that the loop changes", "out[x] = min(likely(x), in[x])"),
        ("reads in under a condition", "if (p > 0) { out[x] = min(likely(x), in[p]) }"),
    ],
)
def test_dropped_tags_say_why(reason, body):
    result, report = partitioned(f"for (x, 0, n) {{ {body} }}")
    assert len(occurrences(result, For)) == 1
    assert report.findings and all(reason in finding.reason for finding in report.findings)


def test_inner_loops_are_tried_when_the_steady_state_is_empty():
    value = "select(y > 9, likely(1), 2) + select(y < 5, likely(3), 4) + min(likely(x), p)"
    result, _ = partitioned(f"for (y, 0, n) {{ for (x, 0, n) {{ out[x] = {value} }} }}")
    assert [loop.name for loop in occurrences(result, For)] == ["y", "x", "x"]


def test_selects_are_expanded_for_each_loop_and_collapsed_again():
    engine = Engine()
    result, report = partition_loops(
        parse_stmt("for (x, 0, n) { out[x] = select(p > 0 && x > 3 && q > 0, likely(in[x]), in[0]) }"), engine
    )
    prologue, steady = occurrences(engine.simplify(result, report.cuts), Store)
    assert engine.fired["expand_and"]
    assert prologue.value is parse_expr("in[0]")
    assert to_infix(steady.value).count("select") == 1 and "x >" not in to_infix(steady.value)


@pytest.mark.parametrize("without", ["likely", "solving", "find_tag"])
def test_the_rules_do_the_reasoning(without):
    result, _ = partitioned("for (x, 0, n) { out[x] = min(likely(x), p) }", without=[without])
    assert result is parse_stmt("for (x, 0, n) { out[x] = min(x, p) }")


def test_policies():
    nest = "for (y, 0, n) {} {{ for (x, 0, n) {} {{ out[x] = min(likely(x), p) + min(likely(y), p) }} }}"
    for outer, inner, loops in [
        ("", "", "yxxyx"),
        ("partition Never", "", "yxx"),
        ("", "partition Always", "yxxyxx"),
    ]:
        assert "".join(loop.name for loop in occurrences(partitioned(nest.format(outer, inner))[0], For)) == loops
    with pytest.raises(HalideError, match=r"x of f has Partition\.Always, but cannot be partitioned: no likely tag"):
        partitioned("for (f.s0.x, 0, n) partition Always { out[f.s0.x] = 1 }")


THREADS = "gpu_thread (t, 0, 8) { out[b*8 + t] = min(likely(b*8 + t), p) }"


@pytest.mark.parametrize(
    "body",
    [f"{THREADS}\n{THREADS}", f"allocate s[int32 * 8]\n{THREADS}", f"for (k, 0, 2) {{ {THREADS} }}"],
)
def test_only_threads_are_partitioned_where_they_will_meet_at_a_barrier(body):
    result, report = partitioned(f"gpu_block (b, 0, n) {{ {body} }}")
    branches = occurrences(result, IfThenElse)
    assert branches and not any(occurrences(branch, For) for branch in branches)
    assert [finding.loop for finding in report.findings if "barrier" in (finding.reason or "")] == ["b"]


def test_a_barrier_is_never_copied():
    store = parse_stmt("out[t] = min(likely(t), p)")
    threads = For("t", build.i32(0), build.i32(8), build.block(store, BARRIER, store), ForKind.GPU_THREAD)
    result, _ = partition_loops(For("b", build.i32(0), build.i32(2), threads, ForKind.GPU_BLOCK), Engine())
    assert not occurrences(result, IfThenElse)
    assert isinstance(partitioned(f"gpu_block (b, 0, n) {{ {THREADS} }}")[0].body.body, IfThenElse)


X, P = build.variable("x"), build.variable("p")
CHAINS = {
    "sums": (X, lambda e, i: build.sub(build.add(e, e), build.sub(e, 1))),
    "extremes": (X, lambda e, i: build.minimum(build.add(e, P), build.maximum(build.sub(e, i), i))),
    "squares": (X, lambda e, i: build.mul(e, e)),
    "conjunctions": (
        build.gt(X, P),
        lambda c, i: build.and_(build.and_(c, build.gt(X, i)), build.and_(c, build.gt(P, i))),
    ),
    "logic": (build.gt(X, P), lambda c, i: build.and_(build.or_(c, build.gt(X, i)), build.or_(c, build.gt(P, i)))),
}


@pytest.mark.parametrize("name", CHAINS)
def test_25_chained_shared_subexpressions_take_no_exponential_work(name):
    chain, link = CHAINS[name]
    for index in range(25):
        chain = link(chain, index)
    value = build.select(chain if chain.type.is_bool else build.gt(chain, 30), build.likely(X), 0)
    engine = Engine()
    result, report = partition_loops(For("x", build.i32(0), P, build.store("out", value, X)), engine)
    assert sum(run.nodes for run in engine.reports) < 200_000
    assert len(list(walk(result))) < 5_000 and len(str(report)) < 1_000_000
    assert name in ("extremes", "squares") or len(occurrences(result, For)) > 1
