"""Other definitions in a pipeline's place: `redefine`, `rewritten`, and the script of their schedule."""

import numpy as np
import pytest

import rewrite_halide as hl

x, y = hl.Var("x"), hl.Var("y")


def test_new_definitions_serve_only_the_runs_that_they_are_for():
    # Namesakes, of which the new definition has only the second.
    gain, bias = hl.Param(hl.Int(32), "p", 2), hl.Param(hl.Int(32), "p", 1)
    gain.set_range(0, 9)
    pipeline = hl.Pipeline(hl.lambda_func(x, x * gain + bias))
    pipeline.add_requirement(bias < 50, "too much")
    assert pipeline.get_input("p").max_value().defined()
    # It differs from the first, so that a result shows which has run.
    pipeline.redefine(hl.lambda_func(x, 100 + pipeline.get_input("p$1")).compute_root(), where=bias > 0)
    pipeline.assume({"p": 2})
    for values, expected in {(2, 1): [101, 101], (3, 2): [2, 5], (2, 0): [0, 2], (2, 2): [102, 102]}.items():
        gain.set(values[0]), bias.set(values[1])
        assert np.array(pipeline.realize([2], schedule="written")).tolist() == expected
    assert np.array(pipeline.interpret([2])).tolist() == [2, 4]
    bias.set(50)
    with pytest.raises(hl.HalideError, match="too much"):
        pipeline.realize([2])
    with pytest.raises(hl.HalideError, match="redefine needs outputs of the types"):
        pipeline.redefine(hl.lambda_func(x, hl.u8(x)))
    with pytest.raises(hl.HalideError, match=r"no input 'q': it has p, p\$1"):
        pipeline.get_input("q")


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({}, "it has a written schedule"),
        ({"schedule": "automatic"}, "Floats are regrouped only with fast_math=True"),
        ({"schedule": "automatic", "without": "algebra"}, 'without="algebra" switches the laws off'),
    ],
)
def test_rewritten_says_why_nothing_was(keywords, reason, capsys):
    out = hl.Func("out\nraise")
    out[x] = hl.f32(x) * 0.5
    text = out.compute_root().rewritten(**keywords)
    assert capsys.readouterr().out == text
    assert reason in text
    names = {"hl": hl, "pipeline": hl.Pipeline(out)}
    exec(text, names)
    assert np.array_equal(names["out_raise"].interpret([3]), [0, 0.5, 1])
