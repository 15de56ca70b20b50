"""What `realize` takes, and what users' mistakes raise."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import rewrite_halide as hl
from pipeline_tests.peers import assert_equal
from rewrite_halide import lowering

x, y = hl.vars("x y")
MANUAL = Path(__file__).parent.parent / "docs" / "api.md"
PIXELS = np.arange(48, dtype=np.int32).reshape(6, 8)


@pytest.fixture
def shift():
    """A Func, its image and its Param. Each test's compiles to the same program, and so only once."""
    image, step, f = hl.ImageParam(hl.Int(32), 2, "image"), hl.Param(hl.Int(32), "step", 1), hl.Func("f")
    f[x, y] = image[x, y] + step
    image.set(hl.Buffer(PIXELS))
    return f.compute_root(), image, step


def test_realize_into_a_view_leaves_the_rest_alone(shift):
    whole, expected = np.zeros((2, 12, 16), np.int32)
    shift[0].realize(hl.Buffer(whole[::-2, 3:11]))
    expected[::-2, 3:11] = PIXELS + 1
    assert_equal(whole, expected)


def test_an_output_may_be_interleaved_with_an_input(shift):
    f, image, _ = shift
    both = np.repeat(PIXELS, 2, axis=0)
    image.set(hl.Buffer(both[::2]))
    f.realize(hl.Buffer(both[1::2]))
    assert_equal([both[::2], both[1::2]], [PIXELS, PIXELS + 1])


@pytest.mark.parametrize(
    "pixels",
    [
        np.broadcast_to(PIXELS[0], (6, 8)),
        np.frombuffer(b"." + PIXELS.tobytes(), np.int32, offset=1).reshape(6, 8),
        np.rec.fromarrays([PIXELS.astype(np.uint8), PIXELS], names="pad,value")["value"],
        np.asfortranarray(PIXELS),
    ],
    ids=["broadcast", "unaligned and read-only", "a field of records", "transposed"],
)
def test_any_array_is_an_input(shift, pixels):
    f, image, _ = shift
    image.set(hl.Buffer(pixels))
    assert_equal([f.realize([8, 6]), f.interpret([8, 6])], [np.asarray(pixels + 1)] * 2)


@pytest.mark.parametrize("sizes", [[0, 6], [8, 0], [0, 0]])
def test_empty_arrays(shift, sizes):
    f, image, _ = shift
    image.set(hl.Buffer(PIXELS[:0]))
    assert np.asarray(f.realize(sizes)).shape == np.asarray(f.interpret(sizes)).shape == tuple(sizes[::-1])


def test_a_sum_of_an_empty_array_is_zero():
    empty = hl.Buffer(PIXELS[:0])
    r = hl.RDom(empty)
    f = hl.lambda_func(hl.sum(empty[r.x, r.y]))
    assert f.realize()[()] == f.interpret()[()] == 0


def test_a_callable_takes_its_arguments_from_several_threads(shift):
    f, image, step = shift
    call = f.compile_to_callable([image, step])

    def run(number):
        result = np.zeros_like(PIXELS)
        call(PIXELS * number, step=number, f=result)
        return result, np.asarray(f.realize([8, 1 + number % 6]))

    with ThreadPoolExecutor(4) as pool:
        for number, results in enumerate(pool.map(run, range(40))):
            assert_equal(results, [(PIXELS + 1) * number, PIXELS[: 1 + number % 6] + 1])


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize("runner", ["realize", "interpret"])
@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (np.zeros((6, 8), np.uint8), "2-dimensional buffer of int32.*one of uint8"),
        (np.zeros((1, 6, 8), np.int32), "2-dimensional buffer.*3-dimensional"),
        (read_only(np.zeros((6, 8), np.int32)), "read-only"),
        (as_strided(np.zeros(48, np.int32), (6, 8), (4, 4)), "overlaps itself"),
        ([np.zeros((6, 8), np.int32)] * 2, "2 buffers"),
        ([8], "2 dimensions"),
        ([8.0, 6], "integers"),
        ([8, -1], "cannot allocate"),
        ([2**20, 2**20], "cannot allocate"),
        (8, "list of sizes"),
        ([9, 6], r"image .*\[0, 8\] x \[0, 5\].*\[0, 7\] x \[0, 5\]"),
    ],
)
def test_a_bad_request_is_refused(shift, runner, request_, message):
    with pytest.raises(hl.HalideError, match=message):
        getattr(shift[0], runner)(request_)


def test_an_array_of_one_integer_is_an_output_or_a_size_and_never_a_guess():
    f, out = hl.lambda_func(x, x + 42), np.zeros(1, np.int32)
    with pytest.raises(hl.HalideError, match=r"could be the size of .* or its output"):
        f.realize(out)
    assert f.realize(dst=out) is None and out.tolist() == [42]
    assert_equal(f.realize(np.int64([2])), np.int32([42, 43]))
    with pytest.raises(hl.HalideError, match="sizes or dst, but not both"):
        f.realize([1], dst=out)


def test_fast_math_is_on_only_where_it_was_asked_for(monkeypatch):
    f = hl.lambda_func(x, (hl.Buffer(np.float32([1]))[x] + 1e10) - 1e10)
    for setting, result in {"false": 0, "off": 0, "0": 0, "": 0, " No ": 0, "1": 1, "True": 1}.items():
        monkeypatch.setenv("REWRITE_HALIDE_FAST_MATH", setting)
        assert f.realize([1])[0] == result
    for keyword in ("fast_math", "check_rules"):
        with pytest.raises(hl.HalideError, match=f"{keyword} must be True or False, not 'false'"):
            f.realize([1], **{keyword: "false"})
    monkeypatch.setenv("REWRITE_HALIDE_FAST_MATH", "fasle")
    with pytest.raises(hl.HalideError, match="REWRITE_HALIDE_FAST_MATH is 'fasle'"):
        f.realize([1])


def test_a_fault_of_the_compiler_is_reported_as_one(monkeypatch):
    monkeypatch.setattr(lowering, "lower", lambda *_: {}["class"])
    broken = hl.Func("broken")
    broken[x] = x * 7919
    with pytest.raises(hl.HalideError, match=r"not in your program.* compiling broken \(KeyError") as raised:
        broken.realize([1])
    assert isinstance(raised.value.__cause__, KeyError)


def test_inputs_must_be_set_and_fit(shift):
    f, image, step = shift
    with pytest.raises(hl.HalideError, match="Param unset has no value"):
        hl.lambda_func(x, x + hl.Param(hl.Int(32), "unset")).realize([1])
    with pytest.raises(hl.HalideError, match=r"ImageParam image .* int32.* float32"):
        image.set(hl.Buffer(PIXELS.astype(np.float32)))
    with pytest.raises(hl.HalideError, match="Param step has type int32"):
        step.set(2**31)
    step.set_range(2, 5)
    with pytest.raises(hl.HalideError, match="step is 1"):
        f.realize([8, 6])
    image.reset()
    with pytest.raises(hl.HalideError, match="ImageParam image has no buffer"):
        f.realize([8, 6])


def test_an_unbounded_index_is_refused_before_anything_runs():
    table, result = hl.Buffer(PIXELS, "table"), np.full(8, -1, np.int32)
    with pytest.raises(hl.HalideError, match="table"):
        hl.lambda_func(x, table[table[x, 0], 0]).realize(hl.Buffer(result))
    assert (result == -1).all()


MISTAKES = {
    "f[x] = x + y": "variable y is undefined",
    "f[x, x] = 0": "x is used for two arguments",
    "f[x + 1] = 0": "must be a Var",
    "f[x] = r": "RDom r can only be used in an update",
    "f[x] = x; f[x] = 1.5": "float32, but the pure definition has type int32",
    "f[x] = x; f[x] = f[x + 1]": "argument 0 is x on the left",
    "f[x] = x; f[r] = s": "two reduction domains, r and s",
    "f[x] = x; g[x] = f[x]; f[x] += 1": "Func g uses it",
    "f[x] = x; f[r] = 0; r.where(r > 1)": "already uses it",
    "f[x] = x; g[x] = f[x, x]": "f has 1 dimensions",
    "f[x] = x; g[x] = f[x / 2.0]": "cast it to Int",
    "f[x] = (x, x); g[x] = f[x] + 1": "pick one",
    "f[x] = g[x] + 1": "g has not been defined",
    "hl.sum(x)": "sum uses no reduction domain",
    "hl.argmax(r + s, 'best')": r"best uses multiple reduction domains, r\$x and s\$x",
    "hl.RDom([(0, x)])": "depends on x",
    "hl.u8(x) + 256": "256 does not fit uint8",
    "hl.select(x > 0, hl.u8(x), x)": "uint8.*int32",
    "0 < x < 5": "no truth value",
    "f[x] = x; f.vectorize(y, 4)": "schedule of f: there is no loop over y",
    "f[x] = x; f.vectorize(x, 4, 'RoundUp')": "TailStrategy.RoundUp",
    "f[x] = x; f.realize([1], fastmath=True)": "unknown keyword fastmath",
    "f[x] = x; f.realize([1], rules='missing.rules')": "missing.rules",
    "hl.Buffer(np.zeros(3, 'f2'))": "float16",
}


@pytest.mark.parametrize("script", MISTAKES)
def test_a_mistake_is_named(script):
    names = {"f": hl.Func("f"), "g": hl.Func("g"), "r": hl.RDom([(0, 3)], "r"), "s": hl.RDom([(0, 3)], "s")}
    with pytest.raises(hl.HalideError, match=MISTAKES[script]):
        exec(script, {**names, "hl": hl, "np": np, "x": x, "y": y})


def test_the_manual_lists_all_that_is_offered():
    listed = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", MANUAL.read_text(encoding="utf-8")))))
    classes = [hl.Func, hl.Stage, hl.Pipeline, hl.Buffer, hl.Param, hl.ImageParam, hl.RDom]
    offered = {*hl.__all__, *hl.BoundaryConditions.__all__, *(name for class_ in classes for name in dir(class_))}
    assert {name for name in offered - listed if not name.startswith("_")} == set()


def test_added_rules_are_checked_unless_the_user_opts_out(shift, tmp_path):
    _, image, _ = shift
    f, rules = hl.lambda_func(x, y, ~image[x, y]).compute_root(), tmp_path / "false.rules"
    rules.write_text("drop_not: bitwise_not(a) => a   for i32\n")
    with pytest.raises(hl.HalideError, match="drop_not"):
        f.realize([8, 6], rules=rules)
    assert_equal(f.realize([8, 6], rules=rules, check_rules=False), PIXELS)
    assert_equal(f.realize([8, 6], rules=rules, check_rules=False, without="drop_not"), ~PIXELS)


def test_long_expressions_and_long_pipelines_are_interpreted():
    table = hl.Buffer(np.arange(10_001, dtype=np.int32))
    assert hl.lambda_func(x, sum(table[x + i] for i in range(10_000))).interpret([1])[0] == sum(range(10_000))
    near, far = hl.lambda_func(x, x), hl.lambda_func(x, x)
    for _ in range(500):
        near, far = hl.lambda_func(x, near[x + 1]), hl.lambda_func(x, far[table[x]])
    assert near.interpret([1])[0] == 500
    with pytest.raises(hl.HalideError, match="at most 64 Funcs"):
        far.interpret([1])
