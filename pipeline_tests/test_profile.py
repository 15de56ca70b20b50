"""Profiles: their counts against arithmetic, their reasons, and that they leave a run as it was."""

import html
import re
from html.parser import HTMLParser

import numpy as np
import pyopencl as cl
import pyopencl.array
import pytest

import rewrite_halide as hl
from pipeline_tests.programs import device_for
from pipeline_tests.scripts import on_linux, require_pocl, run_script

x, y, xi, yi = hl.vars("x y xi yi")
HOSTILE = '</td><script>alert("a.b")</script>'


def reasons(profile, func, stayed):
    return " | ".join(loop.reason for loop in profile.loops if (loop.func, loop.stayed) == (func, stayed))


def tags_in(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, _: found.append(tag)
    parser.feed(page)
    return found


@pytest.fixture(scope="module")
def shared():
    """Three Funcs in one kernel. The first stores the least, and does nearly all the work."""
    costly, cheap, twice, out = hl.Func("costly"), hl.Func("cheap"), hl.Func("twice"), hl.Func(HOSTILE)
    value = hl.f32(x + y)
    for _ in range(6):
        value = hl.sin(value) * 3
    costly[x, y] = hl.i16(value * 100)
    twice[x, y] = costly[x, y] * 2
    cheap[x, y] = hl.i32(twice[x, y]) + x
    out[x, y] = cheap[x, y] + cheap[x + 1, y]
    costly.compute_at(out, y)
    cheap.compute_at(out, y).parallel(x)
    out.parallel(y).vectorize(x, 8, hl.TailStrategy.GuardWithIf)
    return out, out.profile([100, 64])


def test_bytes_are_those_that_the_definitions_load_and_store(shared):
    out, profile = shared
    moved = {name: (func.bytes_loaded, func.bytes_stored) for name, func in profile.funcs.items()}
    wide, narrow = 101 * 64, 100 * 64
    assert moved == {"costly": (0, 2 * wide), "cheap": (2 * wide, 4 * wide), HOSTILE: (8 * narrow, 4 * narrow)}
    assert (profile.bytes_loaded, profile.bytes_stored) == (2 * wide + 8 * narrow, 6 * wide + 4 * narrow)
    assert [func.vectorized for func in profile.funcs.values()] == [0, 0, 0.96]
    assert [func.inlined for func in profile.funcs.values()] == [(), ("twice",), ()]
    assert np.array_equal(profile.result, out.realize([100, 64]))


def test_samples_find_the_costly_func_in_a_shared_kernel(shared):
    require_pocl()
    out, profile = shared
    (kernel,) = profile.kernels
    assert (kernel.launches, kernel.tasks) == (1, 64) and kernel.name in out.compile_to_opencl()
    assert {func.method for func in profile.funcs.values()} == {"sampled"}
    assert sum(func.seconds for func in profile.funcs.values()) == pytest.approx(kernel.seconds)
    assert profile.funcs["costly"].seconds > kernel.seconds / 2


def test_reasons_for_a_written_schedule(shared):
    _, profile = shared
    assert "not scheduled so" in reasons(profile, "costly", "scalar") and not reasons(profile, "costly", "serial")
    assert "inside another parallel loop" in reasons(profile, "cheap", "serial")
    assert f"({4 * 64} values" in reasons(profile, HOSTILE, "scalar") and not reasons(profile, HOSTILE, "serial")


def test_a_name_stays_text_in_the_tables_and_the_page(shared, tmp_path):
    out, profile = shared
    assert HOSTILE in str(profile) and html.escape(HOSTILE) in profile._repr_html_()
    assert set(tags_in(profile._repr_html_())) == {"div", "p", "br", "table", "thead", "tbody", "tr", "th", "td"}
    out.compile_to_lowered_stmt(tmp_path / "out.html", [], hl.StmtOutputFormat.HTML)
    page = (tmp_path / "out.html").read_text()
    assert "script" not in tags_in(page) and page.count("<details") == page.count("</details>")
    assert re.search("<summary><b>produce</b> costly", page) and re.search("<summary><b>parallel</b>", page)
    shown = html.unescape(re.sub("<[^>]*>", "", page))
    for text in (repr(out.lower().statement), out.compile_to_opencl()):
        assert "".join(text.split()) in "".join(shown.split())


def test_reasons_for_updates_and_the_bytes_of_those_that_depend_on_data():
    data = np.arange(64, dtype=np.int32) * 7 % 10
    image, r, s = hl.Buffer(data), hl.RDom([(0, 64)]), hl.RDom([(0, 64)])
    counts, marked, out = hl.Func("counts"), hl.Func("marked"), hl.Func("out")
    counts[x] = 0
    counts[hl.clamp(image[r.x], 0, 63)] += 1
    counts[hl.clamp(image[r.x], 0, 63)] += 2
    s.where(image[s.x] > 6)
    marked[x] = 0
    marked[s.x] = 1
    out[x] = counts[x] + marked[x]
    counts.compute_root().update(0).unscheduled()
    counts.update(1).atomic().vectorize(r.x, 8)
    marked.compute_root().update().vectorize(s.x, 8)
    profile = out.profile([64])
    found = {(loop.func, loop.update, loop.stayed): loop.reason for loop in profile.loops}
    assert "race condition" in found["counts", 0, "serial"] and "rfactor" in found["counts", 0, "scalar"]
    assert "fell back, since OpenCL has no atomic" in found["counts", 1, "scalar"]
    assert "fell back, since its lanes differ" in found["marked", 0, "scalar"]
    assert "Call parallel()" in found["marked", 0, "serial"]
    assert profile.funcs["marked"].bytes_stored == 4 * (64 + (data > 6).sum())
    assert (profile.funcs["counts"].bytes_loaded, profile.funcs["counts"].bytes_stored) == (4 * 4 * 64, 3 * 4 * 64)


def test_an_automatic_schedule_s_own_funcs_count_for_the_user_s():
    image, r = hl.Buffer(np.ones((300, 300), np.int32)), hl.RDom([(0, 300), (0, 300)])
    total, out = hl.Func("total"), hl.Func("out")
    total[()] = 0
    total[()] += image[r.x, r.y]
    out[x] = total[()] + x
    profile = out.set_estimates([(0, 4)]).profile([4])
    assert list(profile.funcs) == ["total", "out"] and profile.funcs["total"].bytes_loaded >= 4 * 300 * 300
    assert "automatic schedule expects too little work" in reasons(profile, "out", "serial")
    assert np.asarray(profile.result).tolist() == [90000, 90001, 90002, 90003]


def test_the_target_feature_prints_once_and_fills_the_user_s_buffer_alone(capsys):
    f, target = hl.Func("f"), hl.get_host_target().with_feature(hl.TargetFeature.Profile)
    f[x] = x + 5
    f.trace_stores().compute_root()
    memory = np.full(6, -1, np.int32)
    assert f.realize(memory[::-2], target) is None
    printed = capsys.readouterr().out
    assert memory.tolist() == [-1, 7, -1, 6, -1, 5]
    assert printed.count("Store f.0(") == 3 and printed.count("12 B stored") == 1
    f.compile_to_callable([], target)(memory[::-2])
    assert "12 B stored" in capsys.readouterr().out
    assert f.profile(memory[::-2][:0]).kernels == ()


def test_another_device_s_copies_are_counted_and_its_shares_called_estimates():
    image, doubled, out = hl.ImageParam(hl.Int(32), 2), hl.Func("doubled"), hl.Func("out")
    doubled[x, y] = image[x, y] * 2
    out[x, y] = doubled[x, y] + 1
    out.gpu_tile(x, y, xi, yi, 4, 4)
    doubled.compute_at(out, x).gpu_threads(x, y)
    pixels = np.arange(64, dtype=np.int32).reshape(8, 8)
    image.set(pixels)
    profile = out.profile([8, 8], device=device_for("standard"))
    assert (profile.bytes_to_device, profile.bytes_to_host, profile.loops) == (256, 256, ())
    assert [(f.method, f.bytes_loaded, f.bytes_stored) for f in profile.funcs.values()] == [("estimated", 256, 256)] * 2
    assert np.array_equal(profile.result, pixels * 2 + 1)
    queue = cl.CommandQueue(context := cl.Context([device_for("own").handle]))
    resident = cl.array.to_device(queue, np.zeros_like(pixels))
    assert out.profile(resident).bytes_stored == 512 and resident.context == context
    assert np.array_equal(resident.get(), pixels * 2 + 1)


def test_an_update_of_the_user_s_buffer_happens_once():
    f = hl.Func()
    f[x] = hl.undef(hl.Int(32))
    f[x] += hl.require(f[x] < 20, 10, "it was updated before")
    values = np.array([11, 12, 13], np.int32)
    profile = f.compute_root().profile(dst=values)
    assert (profile.bytes_stored, values.tolist()) == (12, [21, 22, 23])
    assert re.search(rf"{f.name()} +\S*test_profile.py:\d+", str(profile))


def test_several_outputs_count_a_shared_producer_once():
    shared, left, right = hl.Func("shared"), hl.Func("left"), hl.Func("right")
    shared[x] = x * 2
    left[x], right[x] = shared[x] + 1, hl.u8(shared[x])
    shared.compute_root()
    pipeline = hl.Pipeline([left, right])
    profile = pipeline.profile([10])
    assert {name: func.bytes_stored for name, func in profile.funcs.items()} == {"shared": 40, "left": 40, "right": 10}
    assert [np.asarray(buffer)[-1] for buffer in profile.result] == [19, 18]
    profile = pipeline.profile([np.zeros(0, np.int32), np.zeros(5, np.uint8)])
    assert {name: func.bytes_stored for name, func in profile.funcs.items()} == {"shared": 20, "right": 5}


def test_only_the_specialization_that_ran_is_listed_and_shared_loops_are_each_func_s():
    is_wide, a, b, out = hl.Param(hl.Bool()), hl.Func("a"), hl.Func("b"), hl.Func("out")
    a[x, y], b[x, y] = x + y, hl.u8(x - y)
    out[x, y] = a[x, y] + b[x, y]
    a.compute_root()
    b.compute_root().compute_with(a, y)
    out.specialize(is_wide).vectorize(x, 4).parallel(y)
    fused = [(func, *loop) for func in "ab" for loop in (("fused.y", "serial"), ("x", "scalar"))]
    for value, more in ((True, []), (False, [("out", "x", "scalar"), ("out", "y", "serial")])):
        is_wide.set(value)
        profile = out.profile([8, 8])
        assert sorted((loop.func, loop.loop, loop.stayed) for loop in profile.loops) == fused + more
        assert [profile.funcs[name].bytes_stored for name in ("a", "b", "out")] == [256, 64, 256]


@on_linux
def test_a_forked_child_profiles_through_its_helper():
    script = """
        import multiprocessing, warnings

        warnings.filterwarnings("ignore", "This process .* is multi-threaded")
        f = ramp(3)
        values(f)

        def work():
            profile = f.profile([4])
            return profile.bytes_stored, profile.seconds > 0, np.asarray(profile.result).tolist()

        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(work).get(120))
    """
    assert run_script(script) == "(16, True, [0, 3, 6, 9])"


def test_accumulators_in_a_producer_s_loops_are_marked_within_their_scope():
    r, sums, scaled, out = hl.RDom([(0, 40)]), hl.Func("sums"), hl.Func("scaled"), hl.Func("out")
    sums[x, y] = 0
    sums[x, y] += x * r.x + y
    scaled[x, y] = sums[x, y] * 3
    out[x, y] = scaled[x, y] + scaled[x + 1, y]
    scaled.compute_at(out, y).split(x, x, xi, 8).vectorize(xi)
    sums.compute_at(scaled, x).vectorize(x).update().vectorize(x)
    profile = out.profile([64, 4])
    assert list(profile.funcs) == ["sums", "scaled", "out"]
    assert np.array_equal(profile.result, out.interpret([64, 4]))
