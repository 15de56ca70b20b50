"""`prove`, `simplify` and `explain` on expressions with reductions."""

import pytest

from rewrite_halide import HalideError
from rewrite_halide.experiments.saturation.jobs import read_query
from rewrite_halide.reasoning import Reasoner, explain, prove, simplify, why

FACTORED = "sum(r, 0, n, a * x[r]) == a * sum(s, 0, n, x[s])"


@pytest.mark.parametrize(
    ("condition", "assumption", "verdict"),
    [
        ("sum(r, 0, n, x[r]) < sum(s, 0, n, x[s])", (), False),
        ("sum(r, 0, n, x[r] + y[r]) - sum(s, 0, n, y[s]) == sum(r, 0, n, x[r])", (), True),
        ("sum(r, 0, n, sum(s, 0, k, x[r + 2 * s])) == sum(s, 0, k, sum(r, 0, n, x[r + 2 * s]))", (), True),
        ("sum(r, 0, n, x[r + 1]) == sum(r, 1, n, x[r])", (), True),
        ("sum(r, 0, 99, x[r]) + sum(r, 99, 1, x[r]) == sum(r, 0, 100, x[r])", (), True),
        ("sum(r, 0, n, a) == a * n", (), None),
        ("product(r, 0, 3, x[r]) == x[0] * x[1] * x[2]", (), True),
        ("minimum(r, 0, n, x[r]) <= x[0]", "n > 0", True),
        ("sum(r, 0, n, 2 * x[r]) == 10", "sum(s, 0, n, x[s]) == 5", True),
        ("sum(r, 0, n, r * `bound.0`) == sum(r, 0, n, r * r)", (), None),
    ],
)
def test_proofs(condition, assumption, verdict):
    assert prove(condition, assume=assumption) is verdict


@pytest.mark.parametrize(
    ("expr", "assumption", "simplest"),
    [
        ("sum(r, 0, 10, min(r, 20)) + maximum(r, 0, 0, (uint8)x[r])", (), "45"),
        ("product(r, 0, n, x[min(r, n)])", (), "product(r, 0, n, x[r])"),
        ("product(r, 0, n, x[r])", "n < 0", "1"),
        ("product(n, 0, k, x[n])", "n == 3", "product(n1, 0, k, x[n1])"),
        ("let t = r in product(r, 0, k, x[r - t])", (), "product(r_, 0, k, x[r_ - r])"),
        ("sum(r, 0, 2000000000, r)", (), "sum(r, 0, 2000000000, r)"),
    ],
)
def test_simplifications(expr, assumption, simplest):
    assert simplify(expr, assume=assumption) == simplest


def test_floats_are_regrouped_only_under_fast_math():
    factored = "sum(r, 0, n, (float32)a * (float32)x[r])"
    assert simplify(factored).startswith("sum(")
    loose, strict = Reasoner(fast_math=True).simplify_all([factored, f"strict_float({factored})"])
    assert loose == "(float32)a*sum(r, 0, n, (float32)x[r])"
    assert strict.startswith("strict_float(sum(")


def test_an_explanation_names_the_laws_and_their_substitutions():
    found = explain("sum(q, 0, n, r * x[q] + y[q]) == r * sum(s, 0, n, x[s]) + sum(s, 0, n, y[s])")
    assert found.result == "true"
    assert "sum_factor" in [rule.name for rule in found.rules]
    assert found.steps[1]["by"] == (
        "sum_of_sums, with r = q, m = 0, n = n, f(q) = r*x[q], g(q) = y[q]; "
        "sum_factor, with r = q, m = 0, n = n, a = r, f(q) = x[q]"
    )
    assert found.verification.verified == len(found.steps) - 1
    assert why("sum_of_constant", "sum(r, 0, n, a)").cause == "guard"


def test_an_added_law_is_used_and_a_false_one_is_caught(tmp_path):
    (path := tmp_path / "mine.rules").write_text(
        "gauss: sum(r, 0, n, r) => n * (n - 1) / 2 if n >= 0\nwrong: product(r, m, n, a) => a for i32"
    )
    reasoner = Reasoner(rules=path, check_rules=False, assume="k > 0")
    assert reasoner.simplify_all(["sum(s, 0, k, s)"]) == [simplify("k * (k - 1) / 2", assume="k > 0")]
    with pytest.raises(HalideError, match=r"(?s)unsound.*wrong"):
        reasoner.simplify_all(["product(r, 0, k, y)"])


def test_the_workbench_refuses_a_reduction():
    with pytest.raises(HalideError, match="holds no reductions"):
        read_query(FACTORED)


def test_a_proof_by_laws_is_verified():
    reasoner = Reasoner(verify=True)
    assert reasoner.prove_all([FACTORED]) == [True]
    assert reasoner.verification.to_json() == {"verified": 2, "unknown": 0, "false": 0}
