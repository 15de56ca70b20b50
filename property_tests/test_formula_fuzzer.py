"""The fuzzer's formulas: a seeded few agree with their definitions, and each kind of bad law is caught."""

from itertools import islice

import pytest

import rewrite_halide
from rewrite_halide.fuzz import check_formula, check_pipeline, samples
from rewrite_halide.fuzz.cases import Setup, laws_of
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.comparisons.script_cuts import smaller_formulas
from rewrite_halide.fuzz.generators.formulas import random_formula
from rewrite_halide.fuzz.generators.recurrences import random_recurrence


def test_seeded_formulas_are_rewritten_and_keep_their_values():
    cases = (random_formula(Chance(seed)) for seed in range(400))
    short = (case for case in cases if 500 < len(case.source) < 650 and not case.compiling.on_device)
    wrapping = (case for case in short if "samples('int" not in case.source)  # the others may overflow as written
    assert sum(bool(laws_of(case.compare(Setup()))) for case in islice(wrapping, 4)) >= 1


def test_a_promised_step_under_a_random_schedule():
    check_pipeline(random_recurrence(Chance(2)).builder())


def deviations(hl):
    x, r, f, image = hl.Var("x"), hl.RDom([(0, 31)]), hl.Func("f"), hl.ImageParam(hl.Float(32), 1, "image")
    image.set(hl.Buffer(samples("float32", (200,), 2985, 3000)))
    f[x] = hl.sum((image[x + r.x] - image[x + 15]) * (image[x + r.x] - image[x + 15]))
    return f, [(3, 64)], [], [image]


def test_a_true_law_that_cancels_is_caught_on_an_input_that_is_cut(tmp_path):
    expanded = "sum(r, m, n, f(r) * f(r)) - a * (2 * sum(r, m, n, f(r)) - 31 * a)"
    rules = tmp_path / "mine.rules"
    rules.write_text(f"stage algebra\nmine: sum(r, m, n, (f(r) - a) * (f(r) - a)) => {expanded} if n == 31 for real")
    built = deviations(rewrite_halide)
    with pytest.raises(AssertionError, match=r"the rewritten definitions: output.* but the definitions give"):
        check_formula(lambda _: built, rules=rules, fast_math=True, candidate=0, on_device=False)
    cut = built[-1][0].get().dim(0)
    assert (cut.min(), cut.extent()) == (3, 64 + 30)


def test_a_formula_shrinks_to_what_it_needs():
    sources = (random_formula(Chance(seed)).source for seed in range(400))
    source = next(each for each in sources if "hl.maximum" in each and "Param(hl.Int" in each and len(each) < 900)
    while smaller := next((s for s in smaller_formulas(source) if "hl.maximum" in s and len(s) < len(source)), ""):
        source = smaller
    assert len(source) < 400 and source.endswith("[], [])")
