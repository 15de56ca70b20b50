"""Definitions are printed as Python that means the same."""

import numpy as np
import pytest

import rewrite_halide as hl
from rewrite_halide.fuzz.cases import Unfit, same_bits
from rewrite_halide.fuzz.chance import Chance
from rewrite_halide.fuzz.comparisons.pipelines import defined_values
from rewrite_halide.fuzz.generators.pipelines import random_pipeline
from rewrite_halide.schedule.source import Source

x, y = hl.Var("x"), hl.Var("y")


def text_of(pipeline):
    return "\n".join(Source(pipeline._runner().assembly.pipeline).lines())


def printed_and_run(output):
    pipeline = output if isinstance(output, hl.Pipeline) else hl.Pipeline(output)
    assembled = pipeline._runner().assembly.pipeline
    source, names = Source(assembled), {"hl": hl, "pipeline": pipeline}
    exec("\n".join(source.lines()), names)
    return hl.Pipeline([names[source.func(each.name)] for each in assembled.outputs])


def compare_drawn(seeds):
    compared = 0
    for seed in seeds:
        builder = random_pipeline(Chance(seed)).builder()
        try:
            expected = defined_values(builder)
        except Unfit:
            continue
        output, region = builder(hl, False)
        again = printed_and_run(output)
        for ours, right in zip(defined_values(lambda *_: (again, region)), expected, strict=True):  # noqa: B023
            assert ours.dtype == right.dtype and same_bits(ours, right).all(), seed
        compared += 1
    return compared


def test_drawn_pipelines_keep_their_values():
    assert compare_drawn(range(12)) > 8


def test_a_filter_reads_as_a_user_would_write_it():
    image, taps, out = hl.ImageParam(hl.UInt(8), 2, "image"), hl.Param(hl.Int(32), "taps"), hl.Func("out")
    r = hl.RDom([(0, taps), (-1, 3)])
    r.where((r.x != r.y) & (r.x < 7))
    difference = hl.f32(image[hl.clamp(x + r.x, 0, image.width() - 1), y - r.y] / 2) - 0.1
    out[x, y] += difference * difference * hl.f32(hl.f64(0.1) + hl.f64(x))
    assert text_of(out).split("\n") == [
        'taps = pipeline.get_input("taps")',
        'image = pipeline.get_input("image")',
        'x = hl.Var("x")',
        'y = hl.Var("y")',
        "",
        'out = hl.Func("out")',
        "out[x, y] = 0.0",
        'r = hl.RDom([(0, taps), (-1, 3)], "r")',
        "r.where(r.x != r.y)",
        "r.where(r.x < 7)",
        "t1 = hl.f32(image[hl.clamp(x + r.x, 0, image.dim(0).extent() - 1), y - r.y] / 2)",
        "out[x, y] += (t1 - 0.1) * (t1 - 0.1) * hl.f32(hl.f64(0.1) + hl.f64(x))",
    ]


def test_any_names_stay_text_and_namesakes_stay_apart():
    names = ["hl", "for", 'a "b"\n\\', "a.b%", "0", "t1", "r", "\u00e9\u2028", "same", "same"]
    params = [hl.Param(hl.Int(32), name, 3**power) for power, name in enumerate(names)]
    var, table = hl.Var('v"\n'), hl.Buffer(np.arange(5, dtype=np.int32), "same")
    value = table[var] + table[hl.Expr(4)]
    for param in params:
        step = hl.Func(param.name())
        step[var] = value * 2 + param
        value = step[var]
    assert np.array_equal(printed_and_run(step).interpret([5]), step.interpret([5]))


def test_a_long_chain_of_shared_values_is_printed_in_short_lines():
    value = hl.u32(x)
    for step in range(400):
        value = value * value + step
    out = hl.lambda_func(x, value)
    assert max(map(len, text_of(out).split("\n"))) < 100
    assert np.array_equal(printed_and_run(out).interpret([3]), out.interpret([3]))


def test_effects_and_the_shape_of_the_output_are_kept(capsys):
    out, last = hl.Func("out"), hl.Func("last")
    out[x] = hl.print_when(x > 0, hl.require(x < 3, x * 2, "too", "far"), "at", "", x, 0.5)
    last[()] = out.output_buffer().dim(0).extent() - 1
    out[x] = hl.select(x == 1, hl.undef(hl.Int(32)), out[x] + last[()])
    expected, shown = out.interpret([3]), capsys.readouterr().out
    assert np.array_equal(printed_and_run(out).interpret([3]), expected)
    assert capsys.readouterr().out == shown != ""
    with pytest.raises(hl.HalideError, match="6 too far"):
        printed_and_run(out).interpret([4])
