"""Other definitions in a pipeline's place: `redefine`, `rewritten`, and the script of their schedule."""

import re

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


def box(radius):
    edged = hl.BoundaryConditions.repeat_edge(hl.Buffer(np.arange(200 * 200, dtype=np.uint16).reshape(200, 200)))
    r, out = hl.RDom([(-radius, 2 * radius + 1)] * 2), hl.Func("out")
    out[x, y] = hl.sum(edged[x + r.x, y + r.y])
    return out


def test_new_definitions_are_printed_with_their_laws_and_their_schedule(capsys):
    radius = hl.Param(hl.Int(32), "radius", 10)
    text = (out := box(radius)).rewritten()
    laws, operations, assumed = text.split("\n")[:3]
    before, after = (float(each.replace(",", "")) for each in re.findall(r"([\d,.]+) (?:before|after)", operations))
    assert laws.startswith("# Laws used: sum_") and before > 400 > 10 * after and "assume" in assumed
    for source in (text, out.schedule_source()):  # the second starts with the same definitions
        names = {"hl": hl, "pipeline": hl.Pipeline(box(radius))}
        exec(source, names)
        assert np.array_equal(names["pipeline"].outputs()[0].interpret([9, 7]), out.interpret([9, 7]))
    scripted = names["pipeline"]
    chosen, written = (each.lower().lowered for each in (out, scripted))
    loops = (
        re.findall(r"(?m)^ *(?:for|parallel|\w+ed|realize) ", repr(each.passes[0][1])) for each in (chosen, written)
    )
    assert written.automatic is None and next(loops) == next(loops) != []
    radius.set(1)
    assert np.array_equal(scripted.interpret([9, 7]), out.interpret([9, 7]))


def test_a_printed_schedule_that_wraps_an_output_keeps_the_requirements():
    gain, r, total = hl.Param(hl.Int(32), "gain", 2), hl.RDom([(0, 64)]), hl.Func("total")
    data = np.arange(256 * 64, dtype=np.int32).reshape(64, 256) % 7
    total[x] = 0
    total[x] += hl.Buffer(data)[x, r.x] * (x + r.x) % gain
    names = {"hl": hl, "pipeline": hl.Pipeline(total)}
    names["pipeline"].add_requirement(gain > 1, "the gain is too small")
    expected = names["pipeline"].realize([256])
    source = names["pipeline"].schedule_source()
    assert "total.in_()" in source
    exec(source, names)
    assert np.array_equal(names["pipeline"].realize([256]), expected)
    gain.set(1)
    with pytest.raises(hl.HalideError, match="the gain is too small"):
        names["pipeline"].realize([256])
